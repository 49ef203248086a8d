#include "reconcile/plan/steps.h"

namespace podstage {

std::string_view kind_of(const Step& step) {
  return std::visit([](const auto& each) { return each.kind; }, step);
}

std::string describe(const Step& step) {
  return std::visit([](const auto& each) { return each.text(); }, step);
}

}  // namespace podstage
