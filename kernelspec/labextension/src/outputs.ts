import type { ICodeCellModel } from '@jupyterlab/cells';

import type { CellOutputs, MimeBundle, Result } from './messages.js';

const BADGE_HTML = '<details class="testcell-badge"';

// The first line of a cell's own badge. That of another cell's badge, as in %tests, continues with two spaces and a title.
const OWN_BADGE_PATTERN = /^\S \d+\/\d+( [^\s:]+)*(:|\n|$)/;

const NO_RESULT_TEXT = 'The tests of this cell have no result yet.';

function getText(data: Readonly<Record<string, unknown>>, mimeType: string): string {
  return [data[mimeType]].flat().join('');
}

/**
 * Makes the badge in the outputs of `cell` display `result`, whose rendering is `badge`. The kernel's own
 * display updates do not reach an output that was loaded, copied or moved.
 */
export function updateOutputBadge(cell: ICodeCellModel, result: Result | undefined, badge: MimeBundle | undefined): void {
  const { outputs } = cell;
  const models = Array.from({ length: outputs.length }, (_, index) => outputs.get(index));
  const texts = models.map(({ data }) => getText(data, 'text/plain'));
  const index = models.findLastIndex(({ data }, i) => {
    const text = texts[i] ?? '';
    return text === NO_RESULT_TEXT || (OWN_BADGE_PATTERN.test(text) && getText(data, 'text/html').startsWith(BADGE_HTML));
  });
  const text = texts[index] ?? '';
  if (!result || !badge) {
    if (text.startsWith('✓') && !text.includes(' · stale')) {
      const data = { 'text/plain': NO_RESULT_TEXT, 'text/html': `<i>${NO_RESULT_TEXT}</i>` };
      outputs.set(index, { output_type: 'display_data', data, metadata: {} });
    }
    return;
  }
  // A testcell that declares no test has a result but no badge.
  const needsBadge = cell.executionCount !== null && !result.stale && !result.tests[0]?.name.startsWith('testcell:');
  if (text === badge['text/plain'] || (index < 0 && !needsBadge)) {
    return;
  }
  const output = { output_type: 'display_data', data: badge, metadata: {} };
  if (index < 0) {
    outputs.add(output);
  } else {
    outputs.set(index, output);
  }
  // This error describes the result that the badge displayed before.
  const errorIndex = models.findIndex(model => model.type === 'error' && model.toJSON().ename === 'test failed');
  if (errorIndex >= 0 && result.failed + result.errored === 0) {
    outputs.remove(errorIndex);
  }
}

/** Displays the outputs of a run of `cell` that the kernel started. */
export function replaceOutputs(cell: ICodeCellModel, message: CellOutputs): void {
  cell.outputs.clear();
  cell.trusted = true; // as for any execution, once the old outputs are gone
  for (const output of message.outputs) {
    // The notebook format splits text into lines, which JupyterLab expects the server to have joined.
    const { data = {} } = output;
    for (const mimeType of Object.keys(data).filter(mimeType => !mimeType.endsWith('json'))) {
      data[mimeType] = getText(data, mimeType);
    }
    cell.outputs.add(output);
  }
  cell.executionCount = null; // setting a count clears the prompt's mark of an edited cell
  cell.executionCount = message.execution_count;
  cell.executionState = message.done ? 'idle' : 'running';
}
