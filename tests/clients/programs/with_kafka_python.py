from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from harness import arguments, records, show, stopping

role, address, topic, group = arguments()
if role == "produce":
    producer = KafkaProducer(bootstrap_servers=address)
    for sent in [producer.send(topic, value, key) for key, value in records()]:
        sent.get()
    producer.close()
else:
    consumer = KafkaConsumer(bootstrap_servers=address, group_id=group)
    if group:
        consumer.subscribe([topic])
    else:
        consumer.assign([TopicPartition(topic, 0)])
        consumer.seek_to_beginning()
    while not stopping.is_set():
        for messages in consumer.poll(100).values():
            for message in messages:
                show(message.partition, message.value)
    consumer.close()
