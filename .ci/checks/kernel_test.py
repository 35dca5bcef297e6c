"""Jupyter's own kernel tests, with a sample for each. A skipped test is a failure."""

import sys
import unittest
from typing import Any

import jupyter_kernel_test


class KernelTests(jupyter_kernel_test.KernelTests):
    kernel_name: str = "go-testcell"
    language_name: str = "go"
    file_extension: str = ".go"

    code_hello_world: str = 'fmt.Println("hello, world")'
    code_stderr: str = 'fmt.Fprintln(os.Stderr, "oops")'
    code_generate_error: str = 'panic("oops")'
    code_page_something: str = "strings.Cut?"
    code_inspect_sample: str = "strings.Cut"
    code_clear_output: str = "display.Clear()"
    code_history_pattern: str = "6 *"
    supported_history_operations: tuple[str, ...] = ("tail", "range", "search")

    completion_samples: list[dict[str, Any]] = [
        {"text": "strings.TrimS", "matches": {"TrimSpace", "TrimSuffix"}},
        {"text": "%%writef", "matches": {"%%writefile"}},
    ]
    complete_code_samples: list[str] = ["x := 1", "func f() {\n}", "%%testcell\nx := 1\n"]
    incomplete_code_samples: list[str] = ["func f() {", "1 +", "`text", "%%testcell\nx := 1"]
    invalid_code_samples: list[str] = ["x := )", "import = 7q"]
    code_execute_result: list[dict[str, str]] = [
        {"code": "6 * 7", "result": "42"},
        {"code": 'strings.ToUpper("go")', "result": '"GO"'},
        {"code": "image.NewGray(image.Rect(0, 0, 2, 2))", "mime": "image/png"},
    ]
    code_display_data: list[dict[str, str]] = [
        {"code": 'display.HTML("<b>bold</b>")', "mime": "text/html"},
        {"code": 'display.Markdown("**bold**")', "mime": "text/markdown"},
    ]

    def test_exit_returns_ask_exit_payload(self) -> None:
        reply, _ = self.execute_helper(code="exit")
        self.assertEqual([payload["source"] for payload in reply["content"]["payload"]], ["ask_exit"])


class IopubWelcomeTests(jupyter_kernel_test.IopubWelcomeTests):
    kernel_name: str = "go-testcell"
    support_iopub_welcome: bool = True


if __name__ == "__main__":
    result = unittest.main(exit=False, verbosity=2).result
    sys.exit(not result.wasSuccessful() or bool(result.skipped))
