// Each family of ops adds itself to a registry.
#pragma once

#include "gibbsflow/graph/core/registry.h"

namespace gibbsflow::ops {

void add_arithmetic(Registry& registry);
void add_checks(Registry& registry);
void add_draws(Registry& registry);
void add_reductions(Registry& registry);
void add_shaping(Registry& registry);
void add_indexing(Registry& registry);
void add_products(Registry& registry);
void add_factorisations(Registry& registry);
void add_filter_bank(Registry& registry);
void add_contrast_norm(Registry& registry);
void add_pool(Registry& registry);
void add_image_geometry(Registry& registry);

}  // namespace gibbsflow::ops
