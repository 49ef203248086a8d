#include "reconcile/apply/pass.h"

namespace podstage {
namespace {

struct Telling {
  PassOutcome::Kind kind;
  event::Id id;
  Notice::Level level = Notice::Level::error;
};

constexpr std::array tellings{
    Telling{PassOutcome::Kind::invalid, event::config_invalid},
    Telling{PassOutcome::Kind::held, event::config_pending, Notice::Level::warning},
    Telling{PassOutcome::Kind::refused, event::node_refused},
    Telling{PassOutcome::Kind::failed, event::pass_failed},
    Telling{PassOutcome::Kind::unhealthy, event::pod_unhealthy},
    Telling{PassOutcome::Kind::rolled_back, event::rolled_back},
};

}  // namespace

Notices PassOutcome::notices() const {
  const auto* const telling = std::ranges::find(tellings, kind, &Telling::kind);
  if (telling == tellings.end()) return {};
  Notices notices;
  for (const Error& error : errors)
    notices.push_back({telling->level, telling->id, error, fields, Notice::Repeat::once_per_request});
  return notices;
}

PassOutcome failed_pass(PassOutcome::Kind kind, Error error, JournalFields fields) {
  if (error.kind == ErrorKind::interrupted) kind = PassOutcome::Kind::interrupted;
  return {.kind = kind, .errors = {std::move(error)}, .fields = std::move(fields)};
}

}  // namespace podstage
