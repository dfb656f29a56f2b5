#include "kernels/ops/execution.h"
