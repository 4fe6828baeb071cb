// Word<N> is N bytes that move in one access, whatever they mean.
#pragma once

template <int Bytes>
struct WordOfSize;

// clang-format off
template <> struct WordOfSize<1> { using Type = unsigned char; };
template <> struct WordOfSize<2> { using Type = unsigned short; };
template <> struct WordOfSize<4> { using Type = unsigned int; };
template <> struct WordOfSize<8> { using Type = unsigned long long; };
template <> struct WordOfSize<16> { using Type = uint4; };
// clang-format on

template <int Bytes>
using Word = typename WordOfSize<Bytes>::Type;
