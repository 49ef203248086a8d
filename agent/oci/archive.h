#pragma once

#include <map>
#include <set>

#include "config/release/reference.h"
#include "oci/manifest.h"
#include "oci/tar_reader.h"

namespace podstage {

// An image as an archive names it.
struct NamedImage {
  Reference reference;
  std::string written_name;  // An OCI index's own spelling, where it is not the canonical one.
  Descriptor target;         // Its digest is empty until the archive's members are known.
  std::string manifest;      // The target's content, where the archive has none of its own.
  std::string id;            // Its config's digest, if manifest.json tells it.

  // Leaves it the name repository@digest alone.
  void forget_tag() {
    reference.tag.clear();
    reference.digest = target.digest;
    written_name.clear();
  }
};

// The digest that a member's name promises, as in blobs/sha256/<hex> or <hex>.tar.gz; else empty.
[[nodiscard]] std::string promised_digest(std::string_view member_name);

// Learns what an archive holds while its members go by, in any order: `docker save` output or an OCI layout.
class ArchiveIndex {
 public:
  // Takes the entry, unless it is a blob: then it returns false, and the caller reads it and calls add_blob().
  [[nodiscard]] Result<bool> take(const TarEntry& entry, TarReader& reader);
  void add_blob(const TarEntry& entry, std::string digest, bool compressed);

  [[nodiscard]] bool has_names() const { return saved_ || index_; }
  // What is known so far, without targets.
  [[nodiscard]] std::vector<NamedImage> names() const;
  // The images of manifest.json, if that has gone by, which this member is a part of.
  [[nodiscard]] std::vector<Reference> users_of(const TarEntry& entry) const;
  // The digests of that image's layers, if manifest.json and all of them have gone by.
  [[nodiscard]] std::optional<Strings> layers_of(const Reference& image) const;
  // The images of manifest.json whose last member has gone by since the previous call.
  [[nodiscard]] std::vector<NamedImage> take_finished();
  // At the archive's end. As in containerd, index.json wins over manifest.json. `notes` gets the names left out.
  [[nodiscard]] Result<std::vector<NamedImage>> images(Strings& notes) const;

 private:
  struct Member {
    std::string digest;
    std::uint64_t size = 0;
    bool compressed = false;
  };
  struct Saved {
    SavedImage image;
    std::vector<Reference> references;
    std::size_t layers_found = 0;  // From the lowest up.
    bool finished = false;
  };

  [[nodiscard]] Result<> take_manifest(std::string_view text);
  void touch(const std::string& member);
  [[nodiscard]] Result<Member> find(const std::string& name) const;
  [[nodiscard]] Result<NamedImage> assemble(const SavedImage& saved, const Reference& reference) const;
  [[nodiscard]] std::vector<NamedImage> indexed_images(Strings& notes) const;

  std::map<std::string, Member> members_;
  std::map<std::string, std::string> links_;
  std::optional<std::vector<Saved>> saved_;
  std::optional<std::vector<IndexEntry>> index_;
  std::map<std::string, std::set<std::size_t>> users_;  // By member: places in saved_.
  std::set<std::size_t> touched_;                       // Those that may have become whole.
  Strings notes_;
};

// An archive's names, without its blobs. With `head_only`, nothing if they are not among its first bytes.
[[nodiscard]] Result<std::optional<std::vector<NamedImage>>> read_image_names(TarReader& reader, bool head_only);

}  // namespace podstage
