// Makes whatever is named "theirs" seem to belong to another user, through LD_PRELOAD.
#include <dlfcn.h>
#include <sys/stat.h>

#include <string_view>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones
extern "C" int fstatat64(int folder, const char* path, struct stat64* status, int flags) noexcept {
  const int result = reinterpret_cast<decltype(&fstatat64)>(dlsym(RTLD_NEXT, "fstatat64"))(folder, path, status, flags);
  if (result == 0 && std::string_view(path).ends_with("theirs")) ++status->st_uid;
  return result;
}
