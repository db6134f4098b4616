// Follows a CPU kernel's source, and the definition of TUNEFARM_CALL, which calls it.

#ifdef __cplusplus

namespace {

struct tunefarm_pointer {
  void* tunefarm_address;

  template <typename tunefarm_element>
  operator tunefarm_element*() const {
    return static_cast<tunefarm_element*>(tunefarm_address);
  }
};

// With the built-in comma, which takes void, these tell what the kernel returned.
struct tunefarm_time {
  double tunefarm_ms;
};

template <typename tunefarm_other>
tunefarm_time operator,(tunefarm_other, tunefarm_time tunefarm_none) { return tunefarm_none; }
inline tunefarm_time operator,(float tunefarm_ms, tunefarm_time) { return {tunefarm_ms}; }
inline tunefarm_time operator,(double tunefarm_ms, tunefarm_time) { return {tunefarm_ms}; }

}  // namespace

#define TUNEFARM_POINTER(address) tunefarm_pointer{address}

extern "C" __attribute__((visibility("default"))) double tunefarm_entry(void* const* tunefarm_arguments) {
  return (TUNEFARM_CALL, tunefarm_time{0}).tunefarm_ms;
}

#else

#define TUNEFARM_POINTER(address) address
#define TUNEFARM_RETURNS(type) __builtin_types_compatible_p(__typeof__(TUNEFARM_CALL), type)

__attribute__((visibility("default"))) double tunefarm_entry(void* const* tunefarm_arguments) {
  return __builtin_choose_expr(TUNEFARM_RETURNS(float) || TUNEFARM_RETURNS(double), TUNEFARM_CALL,
                               (TUNEFARM_CALL, 0.0));
}

#endif
