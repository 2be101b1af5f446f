#include "gpu/architectures.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"

namespace felloe::gpu {
namespace {

const std::map<unsigned, std::string_view> amd_processors{
    {0x20, "gfx600"},          {0x21, "gfx601"},        {0x22, "gfx700"},
    {0x23, "gfx701"},          {0x24, "gfx702"},        {0x25, "gfx703"},
    {0x26, "gfx704"},          {0x28, "gfx801"},        {0x29, "gfx802"},
    {0x2A, "gfx803"},          {0x2B, "gfx810"},        {0x2C, "gfx900"},
    {0x2D, "gfx902"},          {0x2E, "gfx904"},        {0x2F, "gfx906"},
    {0x30, "gfx908"},          {0x31, "gfx909"},        {0x32, "gfx90c"},
    {0x33, "gfx1010"},         {0x34, "gfx1011"},       {0x35, "gfx1012"},
    {0x36, "gfx1030"},         {0x37, "gfx1031"},       {0x38, "gfx1032"},
    {0x39, "gfx1033"},         {0x3A, "gfx602"},        {0x3B, "gfx705"},
    {0x3C, "gfx805"},          {0x3D, "gfx1035"},       {0x3E, "gfx1034"},
    {0x3F, "gfx90a"},          {0x40, "gfx940"},        {0x41, "gfx1100"},
    {0x42, "gfx1013"},         {0x43, "gfx1150"},       {0x44, "gfx1103"},
    {0x45, "gfx1036"},         {0x46, "gfx1101"},       {0x47, "gfx1102"},
    {0x48, "gfx1200"},         {0x49, "gfx1250"},       {0x4A, "gfx1151"},
    {0x4B, "gfx941"},          {0x4C, "gfx942"},        {0x4E, "gfx1201"},
    {0x4F, "gfx950"},          {0x51, "gfx9-generic"},  {0x52, "gfx10-1-generic"},
    {0x53, "gfx10-3-generic"}, {0x54, "gfx11-generic"}, {0x55, "gfx1152"},
    {0x58, "gfx1153"},         {0x59, "gfx12-generic"}, {0x5A, "gfx1251"},
    {0x5F, "gfx9-4-generic"},
};

const std::map<std::string_view, std::string_view> generic_members{
    {"gfx9-generic", "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c"},
    {"gfx9-4-generic", "gfx942 gfx950"},
    {"gfx10-1-generic", "gfx1010 gfx1011 gfx1012 gfx1013"},
    {"gfx10-3-generic", "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036"},
    {"gfx11-generic", "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153"},
    {"gfx12-generic", "gfx1200 gfx1201"},
};

const std::map<int, int> ptx_drivers{{70, 450}, {71, 455}, {72, 460}, {73, 465}, {74, 470},
                                     {75, 495}, {76, 510}, {77, 515}, {78, 520}, {80, 525},
                                     {81, 530}, {82, 535}, {83, 545}, {84, 550}, {85, 555},
                                     {86, 565}, {87, 570}, {88, 575}, {90, 580}};

constexpr std::string_view intel_processors = "pvc dg2 bmg";
constexpr std::string_view nvidia_processors =
    "sm_70 sm_75 sm_80 sm_86 sm_87 sm_89 sm_90 sm_100 sm_103 sm_110 sm_120 sm_121";

bool is_listed(std::string_view word, std::string_view list) {
  return std::ranges::count(words(list), word) > 0;
}

std::optional<Arch> parse_nvidia(std::string name) {
  for (const std::string_view noise : {"sm_", "sm", "compute_", "+ptx", "-real", "-virtual", "."}) {
    name = replace_all(name, noise, "");
  }
  const Arch arch = split_arch(Vendor::cuda, "sm_" + name);
  const std::string spelled =
      std::to_string(arch.capability) + (arch.suffix == '\0' ? "" : std::string(1, arch.suffix));
  return spelled == name && arch.capability >= 30 && arch.capability < 300 ? std::optional(arch)
                                                                           : std::nullopt;
}

std::optional<Arch> parse_amd(const std::string& name) {
  const Arch arch = split_arch(Vendor::rocm, name);
  const bool is_known = std::ranges::any_of(
      amd_processors, [&](const auto& entry) { return entry.second == arch.processor; });
  // gfx1300 and later do not exist yet, while gfx924 is a slip of the fingers.
  const bool is_future = arch.processor.size() == 7 && parse_int(arch.processor.substr(3)) > 1251;
  const auto is_feature = [](const std::string& feature) {
    return is_one_of(feature, {"xnack+", "xnack-", "sramecc+", "sramecc-"});
  };
  return (is_known || is_future) && std::ranges::all_of(arch.features, is_feature)
             ? std::optional(arch)
             : std::nullopt;
}

}  // namespace

Arch split_arch(Vendor vendor, std::string_view name) {
  Arch arch{vendor, std::string(name.substr(0, name.find(':')))};
  arch.features = split(name.substr(arch.processor.size()), ':');
  if (vendor != Vendor::cuda || !arch.processor.starts_with("sm_")) return arch;
  if (arch.processor.ends_with('a') || arch.processor.ends_with('f')) {
    arch.suffix = arch.processor.back();
    arch.processor.pop_back();
  }
  arch.capability = static_cast<int>(parse_int(arch.processor.substr(3)).value_or(0) % 100'000);
  return arch;
}

Arch parse_arch(std::string_view text) {
  const std::string name = lower_case(trim(text));
  if (is_listed(name, intel_processors)) return {Vendor::xpu, name};
  if (const auto arch = name.starts_with("gfx") ? parse_amd(name) : parse_nvidia(name)) {
    return *arch;
  }
  Strings known = words(fmt::format("{} {} gfx90a gfx942", nvidia_processors, intel_processors));
  for (const auto& entry : amd_processors) known.emplace_back(entry.second);
  throw Error("'{}' is not a GPU architecture", text)
      .hint(suggestion(name, known))
      .fix("name one, such as sm_90, 9.0, gfx942, gfx90a:xnack- or pvc")
      .usage();
}

std::string amd_processor(unsigned number) {
  const auto found = amd_processors.find(number);
  return found == amd_processors.end() ? fmt::format("gfx-{:#x}", number)
                                       : std::string(found->second);
}

bool generic_covers(std::string_view generic, std::string_view processor) {
  const auto found = generic_members.find(generic);
  return found != generic_members.end() && is_listed(processor, found->second);
}

bool is_tegra(int capability) {
  return is_listed(std::to_string(capability), "32 53 62 72 87 101 110");
}

int driver_for_ptx(int version) {
  const auto found = ptx_drivers.lower_bound(version);
  return found == ptx_drivers.end() ? 0 : found->second;
}

}  // namespace felloe::gpu
