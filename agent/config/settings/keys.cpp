#include "config/settings/keys.h"

#include <algorithm>

#include "base/text.h"

namespace podstage {

Strings Key::consumers() const {
  Strings names;
  for (const Component component : all_components) names.emplace_back(name_of(component));
  names.insert(names.end(), {"kubelet", "containerd", "images", "credentials", "podstage", "link", "supervisor"});
  Strings fed;
  for (std::size_t bit = 0; bit < names.size(); ++bit) {
    if ((feeds >> bit & 1U) != 0) fed.push_back(names[bit]);
  }
  return fed;
}

const Key* find_key(std::string_view name) {
  const auto keys = all_keys();
  auto key = std::ranges::lower_bound(keys, name, {}, &Key::name);
  if (key != keys.end() && key->name == name) return &*key;
  key = std::ranges::find(keys, name, &Key::alias);
  return key == keys.end() || name.empty() ? nullptr : &*key;
}

bool key_feeds(std::string_view key, std::string_view consumer) {
  const Key* found = find_key(key);
  return found != nullptr && has_item(found->consumers(), consumer);
}

}  // namespace podstage
