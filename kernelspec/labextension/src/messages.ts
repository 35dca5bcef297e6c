// The messages of the testcell comm, as docs/live.md describes them.

export type Outcome = 'passed' | 'failed' | 'errored' | 'skipped';

export interface Test {
  name: string;
  outcome: Outcome;
  duration: number;
  message: string;
  output?: string;
  position: { source: string; line: number };
  subtests?: Test[];
}

export interface Result extends Record<Outcome, number> {
  cell_id: string;
  ran_at: string;
  stale: boolean;
  stale_reason?: string;
  race?: boolean;
  tests: Test[];
}

export interface State {
  results: Result[];
  test_files: string[];
  warning?: string;
  editor: EditorState;
}

export type MimeBundle = Record<string, string>;

/** Its records are keyed by cell id. */
export interface EditorState {
  stale_cells: Record<string, string>;
  reactive: boolean;
  badges: Record<string, MimeBundle>;
  test_sources: Record<string, string>;
  execution_counts: Record<string, number[]>;
  remote: boolean;
}

export interface CellOutputs {
  cell_id: string;
  execution_count: number;
  outputs: { output_type: string; data?: Record<string, string | string[]> }[];
  done: boolean;
}

export interface Rerun {
  label: string;
  reason: string;
}

export interface UncoveredLine {
  line: number;
  text: string;
}

/** The result of a run with -cover, as docs/coverage.md describes it. */
export interface Coverage {
  percent: number;
  files: { name: string; cell_id?: string; percent: number; uncovered_lines: UncoveredLine[] }[];
}

export interface Source {
  source: string;
  path: string;
}

export interface Diagnostic {
  line: number;
  /** Counts UTF-8 bytes from 1. */
  column: number;
  message: string;
}

/** The response type of each request type. */
export interface Responses {
  cell_run_tests: Result & { reran: Rerun[]; coverage?: Coverage };
  cell_get_tests: Source;
  cell_set_tests: Source;
  notebook_get_state: State;
  source_format: { source: string };
  source_check: { diagnostics: Diagnostic[] };
  notebook_run_stale: State;
  notebook_set_reactive: State;
}

// These are type aliases, because an interface is not assignable to JSONObject.
export type CellSource = { id: string; source: string; tags: string[]; position?: number };

export type ToolFlags = { cover?: boolean; fuzz?: string };

export type RequestFields = ToolFlags & {
  cell_id?: string;
  source?: string;
  notebook?: string;
  previous_notebook?: string;
  editor?: boolean;
  reactive?: boolean;
  race?: boolean;
  cells?: CellSource[];
};

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
