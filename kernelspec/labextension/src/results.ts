import { createElement } from './dom.js';
import { OUTCOME_ICONS } from './health.js';
import type { Outcome, Test } from './messages.js';

// The maximum number of tests with the same outcome that one list displays.
const MAX_TESTS_PER_OUTCOME = 100;

/** Creates the list of `tests` and their subtests. Clicking a position in the file at `path` calls `goToLine`. */
export function createTestList(tests: Test[], path: string, goToLine: (line: number) => void): HTMLElement {
  const list = createElement('ul');
  const outcomeCounts = new Map<Outcome, number>();
  for (const test of tests) {
    const count = (outcomeCounts.get(test.outcome) ?? 0) + 1;
    outcomeCounts.set(test.outcome, count);
    if (count > MAX_TESTS_PER_OUTCOME) {
      continue;
    }
    const output = (test.output ?? test.message).trimEnd();
    const item = createElement('li', { 'data-state': test.outcome }, createHeading(test, path, goToLine));
    if (output) {
      item.append(createElement('pre', {}, output));
    }
    if (test.subtests) {
      item.append(createTestList(test.subtests, path, goToLine));
    }
    list.append(item);
  }
  for (const [outcome, count] of outcomeCounts) {
    if (count > MAX_TESTS_PER_OUTCOME) {
      list.append(createElement('li', { class: 'testcell-note' }, `and ${count - MAX_TESTS_PER_OUTCOME} more ${outcome}`));
    }
  }
  return list;
}

function createHeading(test: Test, path: string, goToLine: (line: number) => void): HTMLElement {
  const { source, line } = test.position;
  let position = createElement('span', { class: 'testcell-note' }, source && `${source}:${line}`);
  if (source === path) {
    position = createElement('button', { type: 'button', class: 'testcell-link' }, `line ${line}`);
    position.addEventListener('click', () => goToLine(line));
  }
  return createElement(
    'div',
    { class: 'testcell-row' },
    createElement(
      'span',
      { class: 'testcell-mark', role: 'img', 'aria-label': test.outcome, title: test.outcome },
      OUTCOME_ICONS[test.outcome]
    ),
    createElement('span', { class: 'testcell-name' }, test.name),
    position,
    createElement('span', { class: 'testcell-note' }, formatDuration(test.duration))
  );
}

function formatDuration(seconds: number): string {
  if (seconds < 0.001) {
    return '<1 ms';
  }
  return seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(2)} s`;
}
