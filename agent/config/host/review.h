#pragma once

#include "config/host/node_config.h"
#include "config/release/program_names.h"

// The parts of review(). Each adds its warnings and errors.
namespace podstage {

void review_arguments(const NodeConfig& config, Diagnostics& found);
void review_network(const Root& root, const NodeConfig& config, Diagnostics& found);

// What a value of that type of program-names.tsv looks like, if `text` is none; as Go's flags read it.
[[nodiscard]] std::optional<std::string_view> misfit(std::string_view type, std::string_view text);
// For a name that `known` lacks.
[[nodiscard]] std::string remedy_for_unknown(const ProgramNames& known, std::string_view name,
                                             const Diagnostics& found);
// Why a program will not start with that feature gate, if it will not.
[[nodiscard]] Result<> check_gate(const ProgramNames& gates, std::string_view name, std::string_view value,
                                  const Diagnostics& found);

inline void warn(Diagnostics& found, std::optional<Origin> origin, std::string problem, std::string remedy) {
  found.push_back({Severity::warning, {std::move(origin), std::move(problem), std::move(remedy)}});
}

}  // namespace podstage
