#include "exec/lender.hpp"

#include <algorithm>
#include <utility>

namespace felloe::exec {

Lender::Loan::Loan(Lender& lender, std::size_t count) : lender_(lender) {
  count = std::min(count, lender.all_.size());
  std::unique_lock lock(lender.mutex_);
  lender.returned_.wait(lock, [&] {
    return std::cmp_greater_equal(std::count(lender.lent_.begin(), lender.lent_.end(), false),
                                  count);
  });
  for (std::size_t at = 0; taken_.size() < count; ++at) {
    if (lender.lent_[at]) continue;
    lender.lent_[at] = true;
    taken_.push_back(at);
  }
}

Lender::Loan::~Loan() {
  const std::scoped_lock lock(lender_.mutex_);
  for (const std::size_t at : taken_) lender_.lent_[at] = false;
  lender_.returned_.notify_all();
}

gpu::Devices Lender::Loan::devices() const {
  gpu::Devices devices;
  for (const std::size_t at : taken_) devices.push_back(lender_.all_[at]);
  return devices;
}

}  // namespace felloe::exec
