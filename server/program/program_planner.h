#ifndef TENSORD_SERVER_PROGRAM_PROGRAM_PLANNER_H_
#define TENSORD_SERVER_PROGRAM_PROGRAM_PLANNER_H_

#include <string_view>

#include "kernels/ops/planner.h"
#include "server/program/program.h"

namespace tensord::program {

// Its arguments are an Operand for each of the program's externals. Both parameters must outlive
// it.
Routine RoutineOf(std::string_view name, const Program& program);

}  // namespace tensord::program

#endif  // TENSORD_SERVER_PROGRAM_PROGRAM_PLANNER_H_
