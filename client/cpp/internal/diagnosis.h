#ifndef TENSORD_CLIENT_CPP_INTERNAL_DIAGNOSIS_H_
#define TENSORD_CLIENT_CPP_INTERNAL_DIAGNOSIS_H_

// One line, with the remedy, for a client that cannot get in.

#include <string>
#include <string_view>

#include "client/cpp/endpoint.h"

namespace tensord::inline client {

// `message` is that of gRPC's UNAVAILABLE.
std::string ExplainUnreachable(const Endpoint& endpoint, std::string_view message);

std::string ExplainUnauthenticated(const Endpoint& endpoint);

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_INTERNAL_DIAGNOSIS_H_
