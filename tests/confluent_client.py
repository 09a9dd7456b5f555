"""Confluent's serialisers, as a witness to the bytes that aspectd reads and writes.

`write URL` prints a review as Avro and as JSON, framed, in hexadecimal. `avro URL` and
`json-schema URL` read such lines and print the events in them.
"""

import json
import sys

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

action, url = sys.argv[1:]
registry = SchemaRegistryClient({"url": url, "basic.auth.user.info": "app:hunter2"})
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


def context(topic):
    return SerializationContext(topic, MessageField.VALUE)


def avro_record(name, **fields):
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    return json.dumps({"type": "record", "name": name, "fields": fields})


if action == "write":
    text = {"title": "Merci…", "body": "The soup was delicious."}
    review = {"id": 7, "review": text, "stars": 5, "timestamp": 1772393400000, "odd": 0.5}
    inner = avro_record("Text", title=["null", "string"], body="string")
    registry.register_schema("text", Schema(inner, "AVRO"))
    millis = {"type": "long", "logicalType": "timestamp-millis"}
    outer = avro_record(
        "Review", id="long", review="Text", stars=["null", "int"], timestamp=millis, odd="double"
    )
    schema = Schema(outer, "AVRO", [SchemaReference("Text", "text", 1)])
    as_avro = AvroSerializer(registry, schema, conf=BY_TOPIC)
    print(as_avro(review | {"odd": float("nan")}, context("a")).hex())
    as_json = JSONSerializer('{"title": "Review", "type": "object"}', registry, conf=BY_TOPIC)
    print(as_json(review, context("b")).hex())
else:
    if action == "avro":
        read = AvroDeserializer(registry, conf=BY_TOPIC)
    else:
        read = JSONDeserializer(None, schema_registry_client=registry, conf=BY_TOPIC)
    for line in sys.stdin:
        event = read(bytes.fromhex(line), context("events"))
        if action == "avro":
            event["meta"] = json.loads(event["meta"])
        print(json.dumps(event))
