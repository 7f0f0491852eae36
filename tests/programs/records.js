let state = 4;
const random = () => (state = (Math.imul(state, 1103515245) + 12345) >>> 0);

const records = [];
for (let id = 0; id < 60000; id++) {
    const values = [];
    for (let i = 0; i < 256; i++)
        values.push(random() / 7);
    records.push({id, name: `record ${random()}`, values, blob: Buffer.alloc(1024, id)});
}
for (let round = 0; round < 2; round++) {
    let sum = 0;
    for (const record of records)
        sum += record.values.reduce((a, b) => a + b) + record.name.length + record.blob[round]++;
    console.log(sum);
}
