// Makes every open folder seem to lie on a FAT32 disk, through LD_PRELOAD.
#include <linux/magic.h>
#include <sys/vfs.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones
extern "C" int fstatfs64(int /*descriptor*/, struct statfs64* status) noexcept {
  *status = {.f_type = MSDOS_SUPER_MAGIC};
  return 0;
}
