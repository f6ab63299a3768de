#include "extension/exceptions.h"

#include <stdexcept>

void throw_from_cxx() {
    throw std::runtime_error("the host gives up");
}

bool is_left_by_exception(void (*body)()) {
    try {
        body();
    } catch (const std::runtime_error &) {
        return true;
    }
    return false;
}
