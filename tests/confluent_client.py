"""Confluent's serialisers, as a witness to the bytes that aspectd reads and writes.

`write URL` prints a review as Avro and as JSON, framed, in hexadecimal, and `write-references URL`
as Protobuf and as JSON whose schemas refer to others. `avro`, `json-schema`, `protobuf-review` and
`protobuf-aspect` read such lines and print the events in them.
"""

import json
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.json_format import MessageToDict
from grpc_tools import protoc

action, url = sys.argv[1:]
registry = SchemaRegistryClient({"url": url, "basic.auth.user.info": "app:hunter2"})
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}
OBJECT = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Review", "type": "object"}


def context(topic):
    return SerializationContext(topic, MessageField.VALUE)


def avro_record(name, **fields):
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    return json.dumps({"type": "record", "name": name, "fields": fields})


def compiled(**sources):
    """The module that protoc makes of the last."""
    with tempfile.TemporaryDirectory() as folder:
        for name, source in sources.items():
            Path(folder, f"{name}.proto").write_text(source)
        paths = [
            f"-I{folder}",
            f"-I{Path(protoc.__file__).parent}/_proto",
            f"--python_out={folder}",
        ]
        assert protoc.main(["protoc", *paths, *(f"{name}.proto" for name in sources)]) == 0
        sys.path.append(folder)
        return import_module(f"{name}_pb2")


text = {"title": "Merci…", "body": "The soup was delicious."}
review = {"id": 7, "review": text, "stars": 5, "timestamp": 1772393400000, "odd": 0.5}
if action == "write-references":
    shop = compiled(
        words='syntax = "proto3"; message Words { string title = 1; string body = 2; }',
        shop="""syntax = "proto3"; package shop;
            import "words.proto"; import "google/protobuf/timestamp.proto";
            message Other { bool other = 1; }
            message Review {
              int64 id = 1; Words review = 2; int32 stars = 3;
              google.protobuf.Timestamp timestamp = 4;
            }""",
    )
    message = shop.Review(id=7, review=text, stars=5, timestamp={"seconds": 1772393400})
    print(ProtobufSerializer(shop.Review, registry, conf=BY_TOPIC)(message, context("c")).hex())
    registry.register_schema("words.json", Schema(json.dumps(OBJECT), "JSON"))
    outer = OBJECT | {"properties": {"review": {"$ref": "words.json"}}}
    schema = Schema(json.dumps(outer), "JSON", [SchemaReference("words.json", "words.json", 1)])
    print(JSONSerializer(schema, registry, conf=BY_TOPIC)(review, context("d")).hex())
elif action.startswith("protobuf"):
    events = compiled(events=(Path(__file__).parent / "../schemas/events-1.proto").read_text())
    kind = events.ReviewEvent if action.endswith("review") else events.AspectEvent
    # Given a registry, this asks it for a compiled schema, which Apicurio cannot make.
    read = ProtobufDeserializer(kind, BY_TOPIC)
    for line in sys.stdin:
        message = read(bytes.fromhex(line), context("events"))
        event = MessageToDict(message, preserving_proto_field_name=True)
        print(json.dumps(event | {"meta": json.loads(event["meta"])}))
elif action == "write":
    inner = avro_record("Text", title=["null", "string"], body="string")
    registry.register_schema("text", Schema(inner, "AVRO"))
    millis = {"type": "long", "logicalType": "timestamp-millis"}
    outer = avro_record(
        "Review", id="long", review="Text", stars=["null", "int"], timestamp=millis, odd="double"
    )
    schema = Schema(outer, "AVRO", [SchemaReference("Text", "text", 1)])
    as_avro = AvroSerializer(registry, schema, conf=BY_TOPIC)
    print(as_avro(review | {"odd": float("nan")}, context("a")).hex())
    as_json = JSONSerializer(json.dumps(OBJECT), registry, conf=BY_TOPIC)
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
