import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;

public class Ledger {
    static long[] account(SplittableRandom random) {
        return random.longs(500).toArray();
    }

    public static void main(String[] arguments) {
        SplittableRandom random = new SplittableRandom(3);
        List<long[]> accounts = new ArrayList<>();
        for (int i = 0; i < 50_000; i++)
            accounts.add(account(random));

        for (int round = 0; round < 2; round++) {
            for (int i = round; i < accounts.size(); i += 5)
                accounts.set(i, account(random));
            long digest = 0;
            for (long[] account : accounts)
                for (long entry : account)
                    digest = digest * 31 + entry;
            System.out.println(digest);
        }
        System.gc();
        System.out.println(accounts.get(12_345)[67]);
    }
}
