add_library(tensord_codec STATIC lists.cc status.cc stream.cc tensor.cc transport.cc)
target_link_libraries(tensord_codec PUBLIC
  tensord_core tensord_proto gRPC::grpc++ utf8_range::utf8_validity)
