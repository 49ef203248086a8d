#include "peers/etcd/wal.h"

#include <endian.h>

#include <array>
#include <cstring>

namespace podstage {
namespace {

// Each record follows eight bytes that give its size, and in the top byte the padding up to a multiple of eight.
constexpr std::size_t frame_size = 8;
constexpr int padding_shift = 56;

}  // namespace

std::uint32_t crc32c(std::uint32_t before, std::string_view bytes) {
  static constexpr auto table = [] {
    std::array<std::uint32_t, 256> rows{};
    for (std::uint32_t byte = 0; byte < rows.size(); ++byte) {
      rows[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) rows[byte] = (rows[byte] >> 1) ^ ((rows[byte] & 1) * 0x82F63B78);
    }
    return rows;
  }();
  std::uint32_t sum = ~before;
  for (const char byte : bytes) sum = table[(sum ^ static_cast<std::uint8_t>(byte)) & 0xff] ^ (sum >> 8);
  return ~sum;
}

WalFile WalFile::parse(std::string bytes, const Visit& visit) {
  WalFile file;
  std::size_t end = 0;
  for (raft::Record record; end + frame_size <= bytes.size();) {
    std::uint64_t frame = 0;
    std::memcpy(&frame, &bytes[end], frame_size);
    const std::uint64_t size = le64toh(frame) & ((1ULL << padding_shift) - 1);
    const std::size_t next = end + frame_size + size + ((le64toh(frame) >> padding_shift) & 7);
    if (size == 0 || next > bytes.size() || !record.ParseFromArray(&bytes[end + frame_size], static_cast<int>(size)))
      break;
    // The first record of a file carries the sum on from the file before.
    if (record.kind() != raft::Record::CHECKSUM && record.checksum() != crc32c(file.checksum_, record.data())) break;
    file.checksum_ = record.checksum();
    visit(record);
    end = next;
  }
  bytes.resize(end);
  file.bytes_ = std::move(bytes);
  return file;
}

void WalFile::append(raft::Record::Kind kind, const std::string& data) {
  raft::Record record;
  record.set_kind(kind);
  record.set_checksum(checksum_ = crc32c(checksum_, data));
  record.set_data(data);
  const std::string bytes = record.SerializeAsString();
  const std::uint64_t padding = -bytes.size() % frame_size;
  const std::uint64_t frame = htole64(bytes.size() | (padding > 0 ? (0x80 | padding) << padding_shift : 0));
  bytes_.append(reinterpret_cast<const char*>(&frame), frame_size).append(bytes).append(padding, '\0');
}

}  // namespace podstage
