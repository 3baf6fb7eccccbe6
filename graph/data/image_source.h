// Image files as the cases of an input.
#pragma once

#include <memory>

#include "gibbsflow/graph/data/image_folder.h"
#include "gibbsflow/graph/data/source.h"

namespace gibbsflow {

// The images, decoded whenever they are read, or with the key "label" their classes.
std::shared_ptr<Source> make_source(ImageFolder folder, const SourceOptions& options);

}  // namespace gibbsflow
