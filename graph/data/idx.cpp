#include "gibbsflow/graph/data/idx.h"

#include <optional>

namespace gibbsflow {
namespace {

std::optional<Element> element_with_code(char code) {
  constexpr std::pair<char, Element> types[] = {{0x08, Element::uint8},   {0x09, Element::int8},
                                                {0x0B, Element::int16},   {0x0C, Element::int32},
                                                {0x0D, Element::float32}, {0x0E, Element::float64}};
  for (const auto& [known, element] : types) {
    if (code == known) return element;
  }
  return std::nullopt;
}

}  // namespace

bool is_idx(std::string_view head) {
  return head.size() >= 4 && head[0] == 0 && head[1] == 0 && element_with_code(head[2]);
}

StoredArray open_idx(const InputFile& file) {
  const std::string magic = file.header(4);
  if (!is_idx(magic)) file.refuse("this is not an IDX file");
  const size_t rank = static_cast<unsigned char>(magic[3]);
  const std::string header = file.header(4 + 4 * rank);
  StoredArray array{.element = *element_with_code(magic[2]), .big_endian = true};
  for (size_t axis = 0; axis < rank; ++axis) {
    array.shape.push_back(static_cast<int64_t>(read_unsigned(header.substr(4 + 4 * axis, 4), true)));
  }
  array.is_pixels = array.element == Element::uint8 && rank >= 3;
  array.place_in(file, header.size());
  return array;
}

}  // namespace gibbsflow
