from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition

from harness import arguments, records, show, stopping

role, address, topic, group = arguments()
if role == "produce":
    producer = Producer({"bootstrap.servers": address})
    errors: list[KafkaError | None] = []
    for key, value in records():
        producer.produce(topic, value, key, on_delivery=lambda error, _: errors.append(error))
    assert producer.flush() == 0
    assert not any(errors), errors
else:
    # It wants a group's name even if it joins none.
    consumer = Consumer({"bootstrap.servers": address, "group.id": group or "unused"})
    if group:
        consumer.subscribe([topic])
    else:
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    while not stopping.is_set():
        if (message := consumer.poll(0.1)) is not None:
            assert not message.error(), message.error()
            show(message.partition(), message.value())
    consumer.close()
