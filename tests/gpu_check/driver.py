"""Talks to the NVIDIA driver, in a process of its own since a driver may hang or crash.

With no argument it prints what the driver offers, as JSON. With `overrun` it runs a kernel that
writes past a block from a stream-ordered pool, which a working memcheck reports.
"""

import ctypes
import json
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p

# CUDA_ERROR_STUB_LIBRARY and CUDA_ERROR_NO_DEVICE.
_ABSENT = (34, 100)
_COMPUTE_CAPABILITY = (75, 76)

BLOCK_BYTES = 1024
OVERRUN = f"""
.version 7.0
.target sm_80
.address_size 64
.visible .entry overrun(.param .u64 block) {{
  .reg .b64 %address;
  ld.param.u64 %address, [block];
  cvta.to.global.u64 %address, %address;
  st.global.u32 [%address+{BLOCK_BYTES}], 1;
  ret;
}}
"""


class DriverError(Exception):
    def __init__(self, message: str, absent: bool):
        super().__init__(message)
        self.absent = absent


class Driver:
    def __init__(self):
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise DriverError(f"no NVIDIA driver was found ({error})", absent=True) from None
        self.call("cuInit", 0)

    def call(self, function: str, *arguments) -> None:
        if result := getattr(self._library, function)(*arguments):
            name = c_char_p(b"an error")
            self._library.cuGetErrorName(result, byref(name))
            message = f"{function} gave {(name.value or b'an error').decode()} ({result})"
            raise DriverError(message, absent=result in _ABSENT)

    def get(self, kind, function: str, *arguments):
        """Calls a function whose first parameter receives its result."""
        result = kind()
        self.call(function, byref(result), *arguments)
        return result

    def describe_gpu(self, ordinal: int) -> str:
        device = self.get(c_int, "cuDeviceGet", ordinal)
        name = ctypes.create_string_buffer(256)
        self.call("cuDeviceGetName", name, len(name), device)
        major, minor = (
            self.get(c_int, "cuDeviceGetAttribute", attribute, device).value
            for attribute in _COMPUTE_CAPABILITY
        )
        return f"{name.value.decode()} (sm_{major}{minor})"


def describe() -> dict:
    try:
        driver = Driver()
        version = driver.get(c_int, "cuDriverGetVersion").value
        count = driver.get(c_int, "cuDeviceGetCount").value
        gpus = list(map(driver.describe_gpu, range(count)))
    except DriverError as error:
        return {"error": str(error), "absent": error.absent}
    return {"cuda": f"{version // 1000}.{version % 1000 // 10}", "gpus": gpus}


def overrun() -> None:
    driver = Driver()
    device = driver.get(c_int, "cuDeviceGet", 0)
    driver.call("cuCtxSetCurrent", driver.get(c_void_p, "cuDevicePrimaryCtxRetain", device))
    module = driver.get(c_void_p, "cuModuleLoadData", OVERRUN.encode())
    kernel = driver.get(c_void_p, "cuModuleGetFunction", module, b"overrun")
    block = driver.get(c_uint64, "cuMemAllocAsync", c_size_t(BLOCK_BYTES), None)
    parameters = (c_void_p * 1)(ctypes.addressof(block))
    one_thread = [1] * 6
    driver.call("cuLaunchKernel", kernel, *one_thread, 0, None, parameters, None)
    driver.call("cuCtxSynchronize")


if __name__ == "__main__":
    try:
        overrun() if sys.argv[1:] == ["overrun"] else print(json.dumps(describe()))
    except DriverError as error:
        sys.exit(str(error))
