#include "cli/arguments.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/units.hpp"
#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/store/location.hpp"
#ifdef PTX_HAVE_RELAY
#include "cli/relay_command.hpp"
#endif

namespace ptx::cli {
namespace {

constexpr const char* kExamples = R"(Examples:
  ptx send runs/gpt2                     print a command to run on the other machine
  ptx receive CODE -o ~/models           fetch it; run it again to resume
  ptx receive CODE --latest              fetch only the newest checkpoint
  ptx send runs/gpt2 s3://bucket/runs    upload to a store: s3://, gs://, gdrive:// or file:///
  ptx send --watch runs/gpt2             send each checkpoint as it is written

Exit status: 0 all verified, 1 failed, 2 usage, 3 gave up (run again to resume),
4 finished except for the files it names, 128+N stopped by signal N.)";

constexpr const char* kSendExamples = R"(Examples:
  ptx send model.safetensors logs/               encrypted, through a relay
  ptx send run --exclude optimizer.pt            leave files out
  ptx send tuned --base hf://OWNER/NAME          only what differs from a model that both hold
  ptx send run gs://bucket/prefix                arrives as gs://bucket/prefix/run
  ptx send run file:///mnt/usb/backup            to a disk or a NAS
  ptx send run s3://bucket/prefix --seal         compressed, and encrypted under PTX_CODE
  ptx send run https://ppng.io/SECRET-PATH       a plain tar.gz, for curl or a browser
  tar c run | ptx send - --name run.tar          one file from a pipe
  ptx send --watch --remove-sent run             follow a training run and free its disk)";

constexpr const char* kReceiveExamples = R"(Examples:
  ptx receive CODE --dry-run                     look first
  ptx receive CODE --latest --weights-only       only the newest model
  ptx receive gs://bucket/prefix/run -o models   from a store
  ptx receive hf://OWNER/NAME -o models          a model from the Hugging Face Hub
  ptx receive https://HOST/model.pt              a download that resumes
  ptx receive gdrive://runs/gpt2                 from Google Drive, or paste the folder's link
  ptx receive CODE -o - | tar x                  one file into a pipe
  ptx receive https://ppng.io/PATH --extract     from curl -T or a browser)";

constexpr const char* kVerifyExamples = R"(Examples:
  ptx verify CODE -o models
  ptx verify gs://bucket/prefix/run -o models)";

constexpr const char* kLsExamples = R"(Examples:
  ptx ls CODE
  ptx ls gs://bucket/prefix --files)";

constexpr const char* kPruneExamples = R"(Examples:
  ptx prune s3://bucket/prefix/run --keep-last 2 -n    see what would go
  ptx prune s3://bucket/prefix/run --keep-last 2)";

constexpr const char* kCheckExamples = R"(Examples:
  ptx check file:///mnt/usb/runs
  ptx check s3://bucket/prefix/run --latest)";

constexpr const char* kCopyExamples = R"(Examples:
  ptx copy s3://bucket/runs file:///mnt/usb    arrives as file:///mnt/usb/runs
  ptx copy hf://OWNER/NAME gs://bucket/models)";

constexpr const char* kRmExamples = R"(Examples:
  ptx rm s3://bucket/prefix/run -n    see what would go
  ptx rm s3://bucket/prefix/run/checkpoint-500)";

constexpr const char* kCommands = "send, receive, verify, ls, check, copy, prune, rm, code or relay";

/// CLI11 reads a language into words: it unpacks "[a,b]", ends a command at "++", and gives "--flag=" the next word.
/// A NUL at the end, which no real argument has, hides a word from all three.
std::string shielded(std::string word) {
  if (word.ends_with(']') || word.ends_with('+') || word.ends_with('=')) word += '\0';
  return word;
}

std::string unshielded(std::string value) {
  if (value.ends_with('\0')) value.pop_back();
  return value;
}

/// What to say of the first word that `app`, which is ptx or one of its commands, had no place for. "" if there is
/// none.
std::string stray_word_in(const CLI::App& app) {
  Words strays = app.remaining();
  std::erase(strays, "--");
  if (strays.empty()) return "";
  const std::string word = unshielded(strays.front());
  Words choices;
  if (app.get_parent() == nullptr) {
    if (word.starts_with('-')) return cat("a command comes before any flag. Choose from ", kCommands);
    for (const CLI::App* command : app.get_subcommands({})) choices.push_back(command->get_name());
    const std::string near = nearest(word, choices);
    return cat(named(word), " is no command",
               near.empty() ? cat(". Choose from ", kCommands) : cat(", but ", near, " is"));
  }
  if (!word.starts_with('-')) return named(word) + " is one word too many";
  for (const CLI::Option* option : app.get_options())
    choices.insert(choices.end(), option->get_lnames().begin(), option->get_lnames().end());
  const std::string flag = word.substr(0, word.find('='));
  const std::string near = nearest(flag.substr(flag.starts_with("--") ? 2 : 1), choices);
  return cat(named(flag), " is no flag of `ptx ", app.get_name(), '`',
             near.empty() ? "" : cat(", but --", near, " is"));
}

/// Declares the commands and flags, and fills in Arguments from them.
class Parser {
 public:
  explicit Parser(const Surroundings& here) : here_(here) {
    app_.set_version_flag("--version", cat("ptx ", version()));
    app_.require_subcommand(0, 1);
    app_.allow_windows_style_options(false);
    declare_send(command("send", Command::send, "Send files and folders", kSendExamples));
    CLI::App* receive = command("receive", Command::receive, "Receive them, or resume", kReceiveExamples);
    declare_source(receive, "A code, a store (s3://, gs://, gdrive://, file:///), hf://OWNER/NAME or a URL");
    declare_writing(receive, arguments_.receive, "Replace files that differ; only their differing chunks move");
    declare_output(receive);
    receive->add_flag_callback(
        "--no-follow", [this] { arguments_.receive.follow = false; }, "Take what a watch has finished, and exit");
    receive->add_flag("--extract", arguments_.receive.extract, "Unpack tar and zip archives, whole or split");
    receive->add_option("--sha256", arguments_.receive.sha256, "The digest that a URL's file must have")
        ->type_name("HEX");
    CLI::App* verify =
        command("verify", Command::verify, "Compare a copy with its source; write nothing", kVerifyExamples);
    declare_source(verify, "A code, a store (s3://, gs://, gdrive://, file:///) or hf://OWNER/NAME");
    declare_output(verify);
    CLI::App* ls = command("ls", Command::ls, "List the runs and checkpoints at a source", kLsExamples);
    declare_source(ls, "A code, a store (s3://, gs://, gdrive://, file:///) or hf://OWNER/NAME");
    ls->add_flag("--files", arguments_.shows_files, "List files");
    CLI::App* check = command("check", Command::check, "Compare every byte of a store with its record", kCheckExamples);
    listed(check, "STORE", "", source_words_, "A place at s3://, gs://, gdrive:// or file:///")->required();
    declare_shared(check, arguments_.receive);
    declare_copy(command("copy", Command::copy, "Copy from one store to another", kCopyExamples));
    declare_prune(command("prune", Command::prune, "Delete a run's older checkpoints from a store", kPruneExamples));
    CLI::App* rm = command("rm", Command::rm, "Delete one run or one checkpoint from a store", kRmExamples);
    declare_deleting(rm, "A run or a checkpoint, at s3://, gs://, gdrive:// or file:///");
    rm->add_flag("--overwrite", arguments_.receive.overwrite, "Even if a sender was at work there within the hour");
    command("code", Command::code, "Print a fresh code, for --code or PTX_CODE");
#ifdef PTX_HAVE_RELAY
    const auto relay = std::make_shared<relay::ServerOptions>();
    declare_relay_flags(*command("relay", Command::relay, "Run a relay that speaks Piping Server's protocol"), *relay);
    arguments_.run_relay = [relay] { return run_relay(*relay); };
#endif
    for (CLI::App* declared : app_.get_subcommands({})) {
      for (CLI::Option* option : declared->get_options()) option->transform(reader_of(*option));
    }
  }

  Arguments parse(Words words) && {
    if (!words.empty() && (words.front() == "help" || words.front() == "version")) {
      words.push_back("--" + words.front());
      words.erase(words.begin());
    }
    Words last_first;
    std::transform(words.rbegin(), words.rend(), std::back_inserter(last_first), shielded);
    try {
      app_.parse(last_first);
    } catch (const CLI::CallForVersion& request) {
      return {.help = cat(request.what(), '\n')};
    } catch (const CLI::CallForHelp&) {
      return {.help = help_text()};
    } catch (const CLI::ParseError& error) {
      // A stray word is often the cause of another error, as --wach is of "--prune requires --watch".
      std::string fault = stray_word_in(app_);
      if (fault.empty()) fault = stray_word_in(*chosen_);
      refuse(fault.empty() ? printable(error.what()) : fault);
    }
    if (arguments_.command == Command::help) refuse(cat("name a command: ", kCommands));
    if (arguments_.command == Command::send) finish_send();
    if (arguments_.command == Command::copy) finish_copy();
    if (arguments_.command >= Command::receive && arguments_.command <= Command::rm) finish_source();
    const Options& options = arguments_.options();
    check_globs("--include", options.include, arguments_.paths, here_, arguments_.notices);
    check_globs("--exclude", options.exclude, arguments_.paths, here_, arguments_.notices);
    check_globs("--checkpoints", options.checkpoints, arguments_.paths, here_, arguments_.notices);
    check_output(arguments_.receive.directory, arguments_.notices);
    return std::move(arguments_);
  }

 private:
  [[noreturn]] void refuse(const std::string& fault) const {
    throw Error(ErrorKind::usage,
                cat(fault, ". See `ptx ", chosen_ == &app_ ? "" : chosen_->get_name() + ' ', "--help`"));
  }

  /// What each value of `option` goes through first, by the type that --help shows.
  std::function<std::string(std::string)> reader_of(const CLI::Option& option) {
    const std::string type = option.get_type_name();
    const bool is_path = option.get_positional() || type == "DIR" || type == "FILE" || type == "PATH";
    const bool may_be_code = option.get_positional() || type == "CODE" || type == "DIR";
    return [this, &option, is_path, may_be_code, has_slashes = is_path || type == "GLOB"](const std::string& word) {
      std::string value = unshielded(word);
      // The library would repeat it, as a relay that is no URL or a glob that matches nothing.
      if (!may_be_code && is_code(value)) refuse(option.get_name() + " takes no code. A code goes after --code");
      if (has_slashes) value = here_.with_slashes(value);
      return is_path ? with_home(value, here_, arguments_.notices) : value;
    };
  }

  [[nodiscard]] Words expanded(const Words& patterns) const {
    Words paths;
    for (const std::string& pattern : patterns)
      std::ranges::move(here_.expand_wildcards(pattern), std::back_inserter(paths));
    return paths;
  }

  CLI::App* command(const char* name, Command which, const char* summary, std::string_view examples = "") {
    CLI::App* app = app_.add_subcommand(name, summary);
    return app->preparse_callback([this, app, which, examples](std::size_t /*words*/) {
      chosen_ = app;
      arguments_.command = which;
      examples_ = examples;
    });
  }

  /// The examples are no footer, because CLI11 would reflow them.
  [[nodiscard]] std::string help_text() const {
    std::string text = app_.help();
    text.erase(text.find_last_not_of('\n') + 1);
    return cat(text, examples_.empty() ? "" : "\n\n", examples_, '\n');
  }

  /// Collects words one by one. Bound to a vector, CLI11 would take "{}", "%%" and "" for marks of its own.
  static CLI::Option* listed(CLI::App* app, const char* name, const char* type, std::vector<std::string>& words,
                             const char* help) {
    // CLI11 ends a command at "--" once it has the operands that it expects. So it must always expect more.
    constexpr int kEndless = 1 << 24;
    const bool is_operand = name[0] != '-';
    return app->add_option(name, CLI::callback_t(), help)
        ->type_name(type)
        ->take_all()
        ->expected(is_operand ? kEndless : 1, -1)
        ->allow_extra_args(is_operand)
        ->each([&words](const std::string& word) { words.push_back(word); });
  }

  /// A flag that takes any text. Given twice, the last one counts.
  static void typed(CLI::App* app, const char* flag, const char* type, std::string& value, const char* help) {
    app->add_option(flag, value, help)->type_name(type)->take_last();
  }

  static CLI::Option* counted(CLI::App* app, const char* flag, unsigned& value, int least, int most, const char* help) {
    return app->add_option(flag, value, help)->type_name("N")->check(CLI::Range(least, most).description(""));
  }

  /// A flag whose value goes through `parse`. Given twice, the last one counts.
  template <typename Value, typename Parse>
  static CLI::Option* parsed(CLI::App* app, const char* flag, const char* type, Value& value, Parse parse,
                             const char* help) {
    const std::function<void(const std::string&)> store = [&value, parse, flag](const std::string& text) {
      value = parse(text, flag);
    };
    return app->add_option_function(flag, store, help)->type_name(type)->take_last();
  }

  void declare_shared(CLI::App* app, Options& options) {
    if (const std::string server = environment("PTX_SERVER"); !server.empty()) options.server = server;
    typed(app, "--server,--relay", "URL", options.server, "The relay (PTX_SERVER, or else https://ppng.io)");
    listed(app, "--include", "GLOB", options.include, "Transfer only what matches; may be repeated");
    listed(app, "--exclude", "GLOB", options.exclude, "Leave out what matches; may be repeated");
    app->add_flag("--latest", options.latest, "Of each run's checkpoints, only the newest finished one");
    app->add_flag("--best", options.best, "Only the best one; with --latest, both");
    app->add_flag("--weights-only", options.weights_only, "Leave out optimizer, scheduler and random state");
    parsed(app, "--limit-rate", "SIZE", options.limit_rate, parse_size, "Bytes a second at most, such as 500k");
    declare_access(app, options);
  }

  /// What pruning needs too.
  void declare_access(CLI::App* app, Options& options) {
    const auto as_typed = [](const std::string& text, std::string_view /*flag*/) { return text; };
    parsed(app, "--code", "CODE", code_, as_typed, "Use this code (PTX_CODE keeps it out of `ps`)");
    app->add_flag("--seal", options.seal, "The store is compressed and encrypted under the code");
    listed(app, "--checkpoints", "GLOB", options.checkpoints, "What matches is a checkpoint; may be repeated");
    counted(app, "--streams", options.streams, 1, 32, "Parallel connections, 1 to 32 (adapts to the link)")
        ->take_last();
    parsed(app, "--stall-timeout", "SEC", options.stall_timeout, parse_duration,
           "Reconnect after this much silence (15)");
    parsed(app, "--timeout", "SEC", options.timeout, parse_duration,
           "Give up after this long without progress (never)");
    typed(app, "--cacert", "FILE", options.ca_file, "Trust the certificates in this PEM file");
    typed(app, "--billing-project", "PROJECT", options.billing_project, "Who pays for a requester-pays bucket");
    app->add_flag("--json", arguments_.json, "Print one JSON event a line on stdout");
    app->add_flag_callback(
        "-q,--quiet", [this] { arguments_.verbosity = Verbosity::quiet; }, "Print only the command and problems");
    app->add_flag_callback(
        "-v,--verbose", [this] { arguments_.verbosity = Verbosity::verbose; }, "Name every file and retry");
  }

  static void declare_writing(CLI::App* app, Options& options, const char* overwrite_help) {
    app->add_flag("--overwrite", options.overwrite, overwrite_help);
    app->add_flag("-n,--dry-run", options.dry_run, "List what would move, and move nothing");
    listed(app, "--base", "PATH", options.bases,
           "A model that both ends hold, or other files to reuse; may be repeated");
  }

  void declare_send(CLI::App* app) {
    SendOptions& send = arguments_.send;
    listed(app, "PATH", "", arguments_.paths,
           "Files and folders, then perhaps a store (s3://, gs://, gdrive://, file:///) or a relay's URL");
    declare_shared(app, send);
    declare_writing(app, send, "Replace objects in a store that differ");
    const auto parse_chunk_size = [](std::string_view text, std::string_view flag) {
      return static_cast<std::uint32_t>(std::min<std::uint64_t>(parse_binary_size(text, flag), UINT32_MAX));
    };
    parsed(app, "--chunk-size", "SIZE", send.chunk_size, parse_chunk_size, "The unit of checking and repair (256KiB)");
    parsed(app, "--compress", "WHEN", send.compression, parse_compression, "auto, always or never (auto)");
    typed(app, "--name", "NAME", send.name, "What a pipe, such as - for stdin, arrives as (stdin)");

    CLI::Option* watch = app->add_flag("--watch", watching_, "Keep sending what is new, until Ctrl-C");
    parsed(app, "--settle", "SEC", watch_.settle, parse_duration, "How long a file must stay unchanged (10)")
        ->needs(watch);
    app->add_option("--ready-file", watch_.ready_file,
                    "What marks a checkpoint folder as finished, or 'none' (its framework's marker)")
        ->type_name("NAME")
        ->needs(watch);
    CLI::Option* remove =
        app->add_flag("--remove-sent", watch_.remove_sent, "Delete checkpoints here once they are confirmed");
    remove->needs(watch);
    counted(app, "--keep-last", watch_.keep_last, 0, 1'000'000, "Spare this many of the newest (1)")->needs(remove);
    counted(app, "--prune", watch_.prune, 1, 1'000'000, "Keep only this many of the newest in the store, and the best")
        ->needs(watch);
    app->add_flag("--in-parts", watch_.in_parts, "Other machines hold the rest of each save; only declared ones count")
        ->needs(watch);
    // CLI11 lists several needs in the order of their addresses, so finish_send() checks for --json.
    app->add_flag("--commands", arguments_.takes_commands, "With --json, hear of saves on stdin, and finish at its end")
        ->needs(watch);
  }

  void declare_copy(CLI::App* app) {
    listed(app, "STORE", "", source_words_, "A store or hf://OWNER/NAME, and then the store to copy it into")
        ->required();
    declare_shared(app, arguments_.receive);
    app->add_flag("--overwrite", arguments_.receive.overwrite, "Replace saves and files that differ");
    typed(app, "--to-profile", "NAME", arguments_.to_profile, "The AWS profile of a destination on another server");
    app->add_flag("-n,--dry-run", arguments_.receive.dry_run, "List what would move, and move nothing");
  }

  void declare_deleting(CLI::App* app, const char* help) {
    listed(app, "STORE", "", source_words_, help)->required();
    app->add_flag("-n,--dry-run", arguments_.receive.dry_run, "List what would go, and delete nothing");
    declare_access(app, arguments_.receive);
  }

  void declare_prune(CLI::App* app) {
    counted(app, "--keep-last", arguments_.keep_last, 0, 1'000'000,
            "Keep this many of the newest; the best and the final model stay too")
        ->required();
    declare_deleting(app, "A run or a folder of runs, at s3://, gs://, gdrive:// or file:///");
  }

  static Compression parse_compression(std::string_view text, std::string_view flag) {
    if (text == "auto") return Compression::automatic;
    if (text == "always") return Compression::always;
    if (text == "never") return Compression::never;
    throw Error(ErrorKind::usage, cat(flag, " takes auto, always or never, not ", quote(text)));
  }

  void declare_source(CLI::App* app, const char* help) {
    listed(app, "SOURCE", "", source_words_, help);
    declare_shared(app, arguments_.receive);
  }

  void declare_output(CLI::App* app) {
    typed(app, "-o,--output", "DIR", arguments_.receive.directory,
          "The destination folder (.), or - to receive to stdout");
  }

  void finish_send() {
    if (arguments_.takes_commands && !arguments_.json) refuse("--commands requires --json");
    SendOptions& send = arguments_.send;
    std::vector<std::string>& paths = arguments_.paths;
    paths = expanded(paths);
    send.bases = expanded(send.bases);
    if (!paths.empty() && (is_address(paths.back()) || !here_.has(paths.back()))) {
      const bool deletes = watch_.remove_sent || watch_.prune != 0;
      const std::string address = meant_address(paths.back(), true, deletes, here_, arguments_.notices);
      if (is_address(address)) {
        send.destination = address;
        paths.pop_back();
      }
    }
    for (const std::string& path : paths) {
      // The library would only say that it does not exist, and show it.
      if (here_.has(path) || (!is_address(path) && named(path) == quote(path))) continue;
      refuse(cat(named(path),
                 " is no path here. Give local paths, with any glob in quotes, and last at most one address with its "
                 "scheme. A code goes after --code. To fetch, use `ptx receive`"));
    }
    // An empty shell variable must not pass for a request for a fresh code.
    if (code_ && code_->empty()) throw Error(ErrorKind::usage, "--code is empty. Make a code with `ptx code`");
    (send.seal ? send.seal_code : send.code) =
        code_.value_or(send.seal || send.destination.empty() ? environment("PTX_CODE") : "");
    if (watch_.ready_file == "none") watch_.ready_file.clear();
    if (watching_) send.watch = watch_;
  }

  void finish_copy() {
    if (source_words_.size() != 2) refuse("give two addresses, and put any glob in quotes");
    arguments_.destination = meant_address(source_words_.back(), false, false, here_, arguments_.notices);
    source_words_.pop_back();
  }

  void finish_source() {
    std::string& source = arguments_.source;
    const Command command = arguments_.command;
    arguments_.receive.bases = expanded(arguments_.receive.bases);
    for (std::string& word : source_words_)
      word = meant_address(word, command == Command::receive, command >= Command::prune, here_, arguments_.notices);
    if (source_words_.size() == 1 && store::kind_of(source_words_.front())) {
      // PTX_CODE may be left from another transfer, so it opens a sealed store without ruling out a plain one.
      arguments_.receive.seal = arguments_.receive.seal || code_;
      arguments_.receive.seal_code = std::exchange(code_, std::nullopt).value_or(environment("PTX_CODE"));
    }
    // A code that was pasted with spaces arrives as several words.
    for (const std::string& word : source_words_) source += word;
    const auto is_source = [](const std::string& word) { return is_address(word) || is_code(word); };
    const bool has_spare_word = source_words_.size() > 1 && std::ranges::any_of(source_words_, is_source) &&
                                (!is_code(source) || source_words_.back() == "-");
    if (has_spare_word || (code_ && !source_words_.empty())) {
      const bool has_output = command == Command::receive || command == Command::verify;
      refuse(cat("give one code or address, and put any glob in quotes", has_output ? ". The folder goes after -o" : "",
                 ". The code of a sealed store goes after --code"));
    }
    if (!is_source(source) && (source.find('/') != std::string::npos || (!source.empty() && here_.has(source)))) {
      refuse(cat(named(source),
                 " is neither a code nor an address. A store starts with gs://, s3:// or file:///, "
                 "a model on the Hub with hf://, and a URL with https://"));
    }
    if (source_words_.empty()) source = code_.value_or(environment("PTX_CODE"));
    if (source.empty())
      throw Error(ErrorKind::usage, "give a store, a URL or the code that `ptx send` printed, or set PTX_CODE");
  }

  CLI::App app_{"ptx gets large files across bad links: encrypted, verified, and resuming by itself.", "ptx"};
  const CLI::App* chosen_ = &app_;
  const Surroundings& here_;
  Arguments arguments_;
  std::string_view examples_ = kExamples;
  std::vector<std::string> source_words_;
  std::optional<std::string> code_;
  bool watching_ = false;
  WatchOptions watch_;
};

}  // namespace

Arguments parse_arguments(const Words& words, const Surroundings& here) {
  try {
    return Parser(here).parse(words);
  } catch (const Error& error) {
    throw Error(error.kind(), masked(error.what(), words), error.code());
  }
}

}  // namespace ptx::cli
