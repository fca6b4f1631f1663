#include <nlohmann/json.hpp>

#include "cli/output.hpp"
#include "cli/words.hpp"
#include "common/base/text.hpp"
#include "common/platform/terminal.hpp"

namespace ptx::cli {
namespace {

using Json = nlohmann::ordered_json;

/// JSON holds only Unicode, so other bytes are escaped as they are for a terminal.
std::string unicode(const std::string& bytes) { return is_utf8(bytes) ? bytes : printable(bytes); }

template <typename Rep, typename Period>
double seconds(std::chrono::duration<Rep, Period> duration) {
  return std::chrono::duration<double>(duration).count();
}

void set_path(const std::string& path, Json& object) {
  object["path"] = unicode(path);
  if (!is_utf8(path)) object["path_hex"] = to_hex(bytes_of(path));
}

/// Of a Reason or an ErrorCode.
template <typename Code>
void set_code(Code code, Json& object) {
  if (code != Code::none) object["code"] = code_name(code);
}

void describe(const Checkpoint& checkpoint, Json& object) {
  set_path(checkpoint.path, object);
  object["step"] = checkpoint.step ? Json(*checkpoint.step) : Json();
  object["size"] = checkpoint.bytes;
  object["time"] = seconds(checkpoint.time.time_since_epoch());
  object["latest"] = checkpoint.latest;
  object["best"] = checkpoint.best;
  object["unfinished"] = checkpoint.unfinished;
  object["resumable"] = checkpoint.resumable;
  object["resume"] = checkpoint.resume;
  Json& metrics = object["metrics"] = Json::object();
  for (const auto& [name, value] : checkpoint.metrics) metrics[unicode(name)] = value;  // null unless it is finite
  object["main_metric"] = checkpoint.main_metric.empty() ? Json() : Json(unicode(checkpoint.main_metric));
  object["branch"] = checkpoint.branch;
}

void describe(const FileReport& report, Json& object) {
  set_path(report.path, object);
  object["size"] = report.size;
  object["status"] = word_for(report.status);
  object["reason"] = report.reason;
  set_code(report.code, object);
}

Json event(const char* name) {
  Json object;
  object["event"] = name;
  return object;
}

class JsonOutput final : public Output {
 public:
  JsonOutput(Verbosity verbosity, bool on_stderr)
      : verbosity_(verbosity), write_(on_stderr ? platform::write_err : platform::write_out) {}

  void overview(const Overview& overview) override {
    Json object = event("overview");
    object["files"] = overview.files;
    object["bytes"] = overview.bytes;
    if (!overview.code.empty()) object["code"] = overview.code;
    if (!overview.command.empty()) object["command"] = overview.command;
    print(object);
  }

  void progress(const Progress& progress) override {
    if (verbosity_ == Verbosity::quiet) return;
    Json object = event("progress");
    object["activity"] = word_for(progress.activity);
    object["reason"] = progress.reason;
    set_code(progress.code, object);
    object["file"] = unicode(progress.file);
    object["bytes_done"] = progress.bytes_done;
    object["bytes_total"] = progress.bytes_total;
    object["bytes_moved"] = progress.bytes_moved;
    object["bytes_per_second"] = std::llround(progress.bytes_per_second);
    object["seconds_left"] = progress.time_left ? Json(progress.time_left->count()) : Json();
    object["delivered_until"] =
        progress.delivered_until ? Json(seconds(progress.delivered_until->time_since_epoch())) : Json();
    object["last_news"] = progress.last_news ? Json(seconds(progress.last_news->time_since_epoch())) : Json();
    print(object);
  }

  void file(const FileReport& report) override { print_event("file", report); }

  void ready(const Checkpoint& checkpoint, Use use) override {
    Json object = event("ready");
    object["for"] = word_for(use);
    describe(checkpoint, object);
    print(object);
  }

  void contents(const Contents& contents, bool with_files) override {
    for (const Checkpoint& checkpoint : contents.checkpoints) print_event("checkpoint", checkpoint);
    for (const FileReport& problem : contents.problems) print_event("problem", problem);
    if (!with_files) return;
    for (const ListedFile& file : contents.files) {
      Json object = event("entry");
      set_path(file.path, object);
      object["size"] = file.size;
      object["time"] = seconds(file.time.time_since_epoch());
      object["reason"] = file.reason;
      set_code(file.code, object);
      print(object);
    }
  }

  void pruned(const std::vector<Checkpoint>& checkpoints) override {
    for (const Checkpoint& checkpoint : checkpoints) print_event("pruned", checkpoint);
  }

  void notice(const Notice& notice) override {
    if (notice.severity == Severity::detail && verbosity_ != Verbosity::verbose) return;
    Json object = event("notice");
    object["severity"] = word_for(notice.severity);
    object["code"] = code_name(notice.code);
    object["text"] = notice.text;
    print(object);
  }

  void answer(const Error* refusal) override {
    Json object = event(refusal == nullptr ? "saved" : "refused");
    if (refusal != nullptr) object.update({{"kind", word_for(refusal->kind())}, {"message", refusal->what()}});
    print(object);
  }

  void result(const Result& result, int exit_code) override {
    Json object = event("result");
    object["exit_code"] = exit_code;
    object["files"] = result.files;
    object["bytes"] = result.bytes;
    object["bytes_moved"] = result.bytes_moved;
    object["bytes_reused"] = result.bytes_reused;
    object["bytes_repaired"] = result.bytes_repaired;
    object["seconds"] = seconds(result.elapsed);
    object["sha256"] = result.sha256;
    Json& problems = object["problems"] = Json::array();
    for (const FileReport& problem : result.problems) describe(problem, problems.emplace_back());
    print(object);
  }

  void error(const Error& error, int exit_code) override {
    Json object = event("error");
    object["exit_code"] = exit_code;
    object["kind"] = word_for(error.kind());
    object["message"] = error.what();
    set_code(error.code(), object);
    if (const auto* resumable = dynamic_cast<const Resumable*>(&error)) object["cause"] = resumable->cause;
    if (dynamic_cast<const NotFound*>(&error) != nullptr) object["not_found"] = true;
    print(object);
  }

 private:
  void print_event(const char* name, const auto& subject) const {
    Json object = event(name);
    describe(subject, object);
    print(object);
  }

  void print(const Json& object) const { write_(object.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n'); }

  Verbosity verbosity_;
  void (*write_)(std::string_view);
};

}  // namespace

std::unique_ptr<Output> make_json_output(Verbosity verbosity, bool on_stderr) {
  return std::make_unique<JsonOutput>(verbosity, on_stderr);
}

}  // namespace ptx::cli
