#pragma once

#include <set>

#include "oci/archive.h"
#include "peers/containerd/records.h"

namespace podstage {

// containerd's records during one pass: who has the right to each name, and which are known to be right.
// Writes only what differs. For any thread.
class Pins {
 public:
  // An archive's place, and the image's within it. Archive 0 stands for what was pulled.
  using Place = std::pair<std::size_t, std::size_t>;

  Pins(Containerd containerd, ImageRecords records, Strings extra_registries)
      : containerd_(std::move(containerd)),
        extra_registries_(std::move(extra_registries)),
        records_(std::move(records)) {}

  // Reserves the image's names and aliases, but for those to which another has the better right.
  void claim(const NamedImage& image, Place place);
  // Claims them, then records and pins them. The blobs must be there. True if that was a change.
  // `own_targets` is given for an unchanged archive. A tag whose target is none of them has been pulled since, and
  // keeps that target.
  [[nodiscard]] Result<bool> pin(const NamedImage& image, Place place,
                                 const std::set<std::string>* own_targets = nullptr);

  // Records an image that is whole, by its tag alone, until pin() knows its digest. False if that name is taken.
  [[nodiscard]] Result<bool> record_early(const NamedImage& image);

  enum class Adopted { absent, unchanged, pinned };
  // The same for an image that containerd has from elsewhere.
  [[nodiscard]] Result<Adopted> adopt(const Reference& image);

  [[nodiscard]] bool is_pinned(const Reference& image) const;
  // Aliases are not counted.
  [[nodiscard]] std::size_t count() const;
  // Unpins what nobody has claimed. Returns those names, without digest aliases.
  [[nodiscard]] Result<Strings> release_unclaimed();

 private:
  // An archive beats a pull, a real name beats an alias, and a later place beats an earlier one.
  using Right = std::tuple<bool, bool, Place>;

  Strings won_names(const NamedImage& image, Place place);
  Result<> label_sources(const std::string& digest, const Labels& sources, std::set<std::string>& seen) const;

  Containerd containerd_;
  Strings extra_registries_;
  mutable std::recursive_mutex mutex_;
  ImageRecords records_;
  std::map<std::string, Right> claims_;
  std::set<std::string> pinned_;
  std::set<Reference> images_;
  std::set<std::string> targets_;  // Their digests.
};

}  // namespace podstage
