CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, note TEXT);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 400000)
INSERT INTO orders SELECT n, n * 7919 % 1000, printf('%.*c%d', 400, char(97 + n % 26), n * n) FROM counter;
CREATE INDEX by_customer ON orders (customer);
UPDATE orders SET note = upper(note) WHERE id % 50 = 0;
SELECT count(*), sum(length(note)), sum(unicode(note)) FROM orders;
SELECT customer, sum(length(note)) FROM orders WHERE customer < 10 GROUP BY customer;
PRAGMA quick_check;
