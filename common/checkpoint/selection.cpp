#include "common/checkpoint/selection.hpp"

#include "common/base/text.hpp"
#include "common/checkpoint/layout.hpp"
#include "common/fs/path.hpp"

namespace ptx::checkpoint {
namespace {

bool is_model_file(const Entry& entry) {
  return entry.save || (!entry.is_folder() && may_be_model(fs::name_of(entry.path)));
}

std::string word_for(std::string_view path) { return printable(shell_word(fs::name_of(path))); }

Notice explain_rivals(const std::vector<std::string>& paths) {
  return {Severity::warning, NoticeCode::order_unclear,
          cat("ptx cannot tell whether ", quote(paths[0]), " or ", quote(paths[1]),
              " is the one to resume from. Name the right one, as in --checkpoints ", word_for(paths[0]))};
}

/// Of several files that ptx cannot place, the highest is the one to ask about.
auto rank_as_model(const Entry& file) {
  const std::string_view name = fs::name_of(file.path);
  return std::tuple(file.save ? static_cast<int>(file.save->kind) : -1,
                    !is_training_state(name) && !is_model_companion(name), file.size);
}

std::string explain_unknown(const Entry& entry) {
  if (is_training_state(fs::name_of(entry.path)))
    return cat(quote(entry.path), " is training state, and ptx finds no weights. Name those with --checkpoints GLOB");
  return cat(quote(entry.path),
             " may be a model, but ptx does not know it for a checkpoint. If it is one, give --checkpoints ",
             word_for(entry.path));
}

/// Only what is known to be something else than was asked for stays behind.
bool is_left_out(const RankedSave& save, const Options& options) {
  if ((options.latest && save.summary.latest) || (options.best && save.summary.best)) return false;
  if (!options.latest) return save.row->kind == Save::Kind::counted || save.row->kind == Save::Kind::rolling;
  // People set a pointer back to go on from an earlier save, and their trainer will load that one.
  const bool is_outdated = save.is_superseded && !save.is_pointed_to;
  return save.row->kind == Save::Kind::counted && (is_outdated || save.summary.unfinished);
}

[[noreturn]] void refuse(std::span<const Entry> entries, const Table& table, const std::vector<bool>& selected,
                         std::span<const SourceProblem> problems) {
  const auto doubt = [](std::string_view path, const Problem& problem) {
    return Error(ErrorKind::remote,
                 cat("found no finished checkpoint, but ", quote(path), " may hold one: ", problem.text),
                 ErrorCode::source_incomplete);
  };
  if (std::any_of(table.runs.begin(), table.runs.end(), std::mem_fn(&Run::latest))) {
    throw NotFound("no checkpoint is recorded or named as the best. Use --latest, or see them with `ptx ls`",
                   ErrorCode::no_best_checkpoint);
  }
  if (!problems.empty()) throw doubt(problems.front().path, problems.front().problem);
  const Entry* model = nullptr;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const Entry& entry = entries[index];
    if (!selected[index]) continue;
    if (entry.problem().may_hide_files || (entry.lacks_data() && is_model_file(entry)))
      throw doubt(entry.path, entry.problem());
    if (is_model_file(entry) && (model == nullptr || rank_as_model(entry) > rank_as_model(*model))) model = &entry;
  }
  if (model == nullptr) {
    throw NotFound(cat("there is no checkpoint among the ", count_of(Tally::of(entries).files, "file"),
                       ". If yours have names that ptx does not know, give --checkpoints GLOB"));
  }
  const bool is_unfinished = model->save && model->save->kind >= Save::Kind::rolling;
  const std::string path = is_unfinished ? model->save->path() : model->path;
  throw NotFound(cat("there is no finished checkpoint. ",
                     is_unfinished ? cat(quote(path), ' ', model->save->explain_fault()) : explain_unknown(*model),
                     ". To do without it, give --exclude ", word_for(path)),
                 ErrorCode::no_finished_checkpoint);
}

}  // namespace

std::vector<Notice> select_saves(std::span<const Entry> entries, const Table& table, const Options& options,
                                 std::vector<bool>& selected, std::span<const SourceProblem> problems) {
  const bool picks = options.latest || options.best;
  for (std::size_t index = 0; (picks || options.weights_only) && index < entries.size(); ++index) {
    const Entry& entry = entries[index];
    if ((options.weights_only && entry.role == Role::state) || (picks && is_replaced_version(fs::name_of(entry.path))))
      selected[index] = false;
  }
  if (!picks) return {};
  const auto has_wanted = [&](const Run& run) {
    return std::any_of(run.saves.begin(), run.saves.end(), [&](const RankedSave& save) {
      return (options.latest && save.summary.latest) || (options.best && save.summary.best);
    });
  };
  if (std::none_of(table.runs.begin(), table.runs.end(), has_wanted)) refuse(entries, table, selected, problems);

  std::vector<Notice> warnings;
  if (options.latest && !table.rivals.empty()) warnings.push_back(explain_rivals(table.rivals));
  for (const Run& run : table.runs) {
    for (const RankedSave& save : run.saves) {
      if (options.latest && save.is_checkpoint() && !save.is_finished() && !save.is_superseded) {
        warnings.push_back({Severity::warning, NoticeCode::checkpoint_unfinished,
                            cat(quote(save.summary.path), " is not the latest, since it ", save.row->explain_fault())});
      }
      if (!is_left_out(save, options)) continue;
      for (const EntryIndex index : save.members) selected[index] = false;
    }
  }
  return warnings;
}

std::optional<Notice> explain_unrestorable(std::span<const Entry> entries, const Table& table) {
  if (!table.rivals.empty()) return explain_rivals(table.rivals);
  const auto is_checkpoint = [](const Entry& entry) { return entry.save && entry.save->kind >= Save::Kind::rolling; };
  const Entry* model = nullptr;
  for (const Entry& entry : entries) {
    if (!is_model_file(entry) || is_model_companion(fs::name_of(entry.path))) continue;
    if (model == nullptr || rank_as_model(entry) > rank_as_model(*model)) model = &entry;
  }
  if (model == nullptr || std::any_of(entries.begin(), entries.end(), is_checkpoint)) return std::nullopt;
  return Notice{Severity::warning, NoticeCode::not_restorable,
                cat("everything is sent, but training could not be restored from it: ", explain_unknown(*model))};
}

}  // namespace ptx::checkpoint
