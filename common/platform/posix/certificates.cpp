#include "common/platform/certificates.hpp"

namespace ptx::platform {

void trust_system_certificates(CURL* /*transfer*/) {}

}  // namespace ptx::platform
