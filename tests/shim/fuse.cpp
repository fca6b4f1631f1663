// Makes every path seem to lie on a FUSE mount, through LD_PRELOAD.
#include <sys/vfs.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones
extern "C" int statfs64(const char* /*path*/, struct statfs64* status) noexcept {
  *status = {.f_type = 0x65735546};
  return 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): as above
extern "C" int fstatfs64(int /*descriptor*/, struct statfs64* status) noexcept { return statfs64("", status); }
