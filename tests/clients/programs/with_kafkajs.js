// `clients.py` says how this is called.
import { text } from "node:stream/consumers";
import kafkajs from "kafkajs";

const [role, address, topic, group] = process.argv.slice(2);
// Its log would go to standard output, among the records.
console.info = console.log = console.error;
const kafka = new kafkajs.Kafka({ brokers: [address] });

if (role === "produce") {
  const lines = (await text(process.stdin)).split("\n").slice(0, -1);
  const messages = lines.map((line) => {
    const colon = line.indexOf(":");
    return { key: line.slice(0, colon), value: line.slice(colon + 1) };
  });
  const producer = kafka.producer();
  await producer.connect();
  await producer.send({ topic, messages });
  await producer.disconnect();
} else {
  // It cannot read without a group.
  const consumer = kafka.consumer({ groupId: group ?? "alone" });
  process.on("SIGTERM", () => consumer.disconnect());
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: !group });
  await consumer.run({
    eachMessage: async ({ partition, message }) => {
      process.stdout.write(`${partition} ${message.value}\n`);
    },
  });
}
