"""How C spells names and text, and which names it has taken."""

import re
from collections.abc import Container

KEYWORDS = frozenset(
    re.findall(
        r"\w+",
        """alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl
        concept const const_cast consteval constexpr constinit continue decltype default delete do
        double dynamic_cast else enum explicit export extern false float for friend goto if inline
        int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private
        protected public register reinterpret_cast requires restrict return short signed sizeof
        static static_assert static_cast struct switch template this thread_local throw true try
        typedef typeid typename typeof union unsigned using virtual void volatile while xor xor_eq
        NULL NAN INFINITY EOF I complex errno linux unix i386 stdin stdout stderr int64_t uint8_t
        size_t math_errhandling MAXFLOAT BUFSIZ""",
    )
)

# The functions of the C library that an operator or a kernel is apt to be named after.
_MATH = re.findall(
    r"\w+",
    """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1
    fabs floor fma fmax fmin fmod frexp gamma hypot ldexp lgamma log log10 log1p log2 modf nan
    nearbyint nextafter pow remainder rint round sin sinh sqrt tan tanh tgamma trunc""",
)
MATH_FUNCTIONS = frozenset([*_MATH, *(f"{name}f" for name in _MATH), "llabs"])
LIBRARY_FUNCTIONS = MATH_FUNCTIONS | set(
    re.findall(
        r"\w+",
        """abs clone div finite index isfinite isinf isnan j0 j1 jn main memcmp memcpy memmove
        memset rand random select signbit strcmp strlen y0 y1 yn""",
    )
)

# The library's names, the compiler's, and those that look like macros.
_RESERVED = re.compile(r"dp_|DP_|_[A-Z_]|[A-Z][A-Z0-9]*_[A-Z0-9_]+$")
_NEEDS_ESCAPE = re.compile(r"""["\\]|(?<=\?)\?|[^ -~]""")


def is_reserved(name: str) -> bool:
    return name in KEYWORDS or bool(_RESERVED.match(name))


def free_name(wanted: str, taken: Container[str]) -> str:
    while wanted in taken:
        wanted += "_"
    return wanted


def c_string(text: str) -> str:
    """In ASCII, and with no trigraph."""
    return f'"{_NEEDS_ESCAPE.sub(_escape, text)}"'


def _escape(match: re.Match[str]) -> str:
    if match[0] in '"\\?':
        return f"\\{match[0]}"
    return "".join(f"\\{byte:03o}" for byte in match[0].encode(errors="surrogateescape"))
