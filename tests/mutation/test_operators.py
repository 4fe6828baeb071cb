import pytest

from kernelvet.mutation.operators import Operator, edits


def mutants(body, fault, parameters="float* x"):
    head = f"__global__ void k({parameters}) {{ "
    text = f"{head}{body} }}"
    return [e.apply(text)[len(head) : -2] for e in edits(text) if e.operator == fault]


@pytest.mark.parametrize(
    ("fault", "body", "expected"),
    [
        (
            Operator.COMPARISON,
            "if (i < n && j >= m) f();",
            ["if (i <= n && j >= m) f();", "if (i < n && j > m) f();"],
        ),
        (Operator.COMPARISON, "a = static_cast<W<int>>(b) << f<2>(c);", []),
        (Operator.COMPARISON, "a = f<T>(b) > c;", ["a = f<T>(b) >= c;"]),
        (Operator.COMPARISON, '/* a < b */ f("a < b"); // a < b\n', []),
        (Operator.COMPARISON, "if constexpr (N < 4) { assert(i < n); }", []),
        (Operator.OFF_BY_ONE, "a = n - 1u + 10;", ["a = n - 0u + 10;"]),
        (Operator.OFF_BY_ONE, "for (int i = f(a); i; --i);", ["for (int i = f(a) + 1; i; --i);"]),
        (Operator.OFF_BY_ONE, "for (auto a : b) c = 2;", []),
        (
            Operator.DROPPED_STRIDE,
            "x[i * g.axis[a].stride + j * n] = 0;",
            ["x[i * 1 + j * n] = 0;"],
        ),
        (Operator.DROPPED_STRIDE, "x += pitch;", ["x += 1;"]),
        (Operator.DROPPED_STRIDE, "for (; i < n; i += stride) f(i);", []),
        (Operator.DROPPED_STRIDE, "long* stride = 0;", []),
        (
            Operator.SWAPPED_STRIDE,
            "f(i * lda, j * ldb);",
            ["f(i * ldb, j * ldb);", "f(i * lda, j * lda);"],
        ),
        (
            Operator.NARROWED_OFFSET,
            "f(1 + (long)i / w * pitch);",
            ["f(1 + int((long)i / w * pitch));"],
        ),
        (
            Operator.NARROWED_OFFSET,
            "long long a = i * pitch;",
            ["int a = i * pitch;", "long long a = int(i * pitch);"],
        ),
        (
            Operator.REMOVED_BARRIER,
            "if (a) __syncthreads(); b.sync();",
            ["if (a) ; b.sync();", "if (a) __syncthreads(); ;"],
        ),
        (Operator.REMOVED_BARRIER, 'asm volatile("bar.sync 0;");', ['asm volatile("");']),
    ],
)
def test_mutants_of_a_statement(fault, body, expected):
    assert mutants(body, fault) == expected


def test_an_integer_parameter_is_a_stride_where_nothing_is_named_as_one():
    body = "x[i * s0] = i * scale;"
    assert mutants(body, Operator.DROPPED_STRIDE, "long long s0, float scale") == [
        "x[i * 1] = i * scale;"
    ]


def test_an_edit_knows_its_statement_and_keeps_later_line_numbers():
    text = "void f() {\n  a = b +\n      i *\n      stride;\n}\n"
    (narrowed,) = (edit for edit in edits(text) if edit.operator == Operator.NARROWED_OFFSET)
    assert (narrowed.line, narrowed.statement) == (3, range(2, 5))
    assert narrowed.apply(text).count("\n") == text.count("\n")


@pytest.mark.parametrize("text", ["", "}{)(", "void f() { a < (b * ", "void f() { for ( ; '"])
def test_broken_text_is_left_to_the_compiler(text):
    assert all(edit.operator == Operator.COMPARISON for edit in edits(text))
