# The toolchain file of ./dev test-arm: conda-forge's cross compiler, and qemu-user to run the tests.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)

set(prefix $ENV{RANKWISE_ARM_PREFIX})
set(triple aarch64-conda-linux-gnu)
set(CMAKE_C_COMPILER ${prefix}/bin/${triple}-gcc)
set(CMAKE_CXX_COMPILER ${prefix}/bin/${triple}-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR ${prefix}/bin/qemu-execve-aarch64 -L ${prefix}/${triple}/sysroot)
# libstdc++ lies beside the compiler, outside the sysroot.
file(GLOB CMAKE_BUILD_RPATH ${prefix}/lib/gcc/${triple}/*)
