"""The schema as the build compiled it, for what the client library will not do."""

from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.descriptor import ServiceDescriptor

from .processes import BUILD


def op_service() -> ServiceDescriptor:
    compiled = (BUILD / "proto" / "tensord.binpb").read_bytes()
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(compiled).file:
        pool.Add(file)
    return pool.FindServiceByName("tensord.v1.OpService")
