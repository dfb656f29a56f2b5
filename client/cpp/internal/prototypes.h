#ifndef TENSORD_CLIENT_CPP_INTERNAL_PROTOTYPES_H_
#define TENSORD_CLIENT_CPP_INTERNAL_PROTOTYPES_H_

#include "client/cpp/schema.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace tensord::inline client {

// The empty request of an element of AllOps(). Generated.
const google::protobuf::Message& RequestPrototype(const OpSchema& op);

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_INTERNAL_PROTOTYPES_H_
