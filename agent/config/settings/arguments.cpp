#include "config/settings/arguments.h"

#include <algorithm>
#include <deque>
#include <map>

namespace podstage {

Arguments merge_arguments(const Arguments& defaults, const Arguments& user) {
  struct Group {
    std::deque<Argument> values;
    bool only_default = true;
  };
  std::map<std::string, Group> groups;
  for (const Argument& argument : defaults) groups[argument.name].values = {argument};
  for (const Argument& argument : user) {
    Group& group = groups[argument.name];
    if (std::exchange(group.only_default, false) && argument.merge == Argument::Merge::replace) group.values.clear();
    group.values.insert(argument.merge == Argument::Merge::prepend ? group.values.begin() : group.values.end(),
                        argument);
  }
  Arguments merged;
  for (auto& [name, group] : groups) std::ranges::move(group.values, std::back_inserter(merged));
  return merged;
}

const Argument* find_argument(const Arguments& arguments, std::string_view name) {
  const auto last =
      std::find_if(arguments.rbegin(), arguments.rend(), [&](const Argument& each) { return each.name == name; });
  return last == arguments.rend() ? nullptr : &*last;
}

Strings to_flags(const Arguments& arguments) {
  Strings flags;
  for (const Argument& argument : arguments) flags.push_back(argument.flag());
  return flags;
}

}  // namespace podstage
