import asyncio

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from harness import arguments, records, show, stopping

role, address, topic, group = arguments()


async def produce() -> None:
    async with AIOKafkaProducer(bootstrap_servers=address) as producer:
        await asyncio.gather(*[await producer.send(topic, value, key) for key, value in records()])


async def consume() -> None:
    async with AIOKafkaConsumer(bootstrap_servers=address, group_id=group) as consumer:
        if group:
            consumer.subscribe([topic])
        else:
            consumer.assign([TopicPartition(topic, 0)])
            await consumer.seek_to_beginning()
        while not stopping.is_set():
            for messages in (await consumer.getmany(timeout_ms=100)).values():
                for message in messages:
                    show(message.partition, message.value)


asyncio.run(produce() if role == "produce" else consume())
