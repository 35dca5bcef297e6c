import type { Outcome, Result } from './messages.js';
import type { CellStatus } from './notebook.js';

export const OUTCOME_ICONS: Record<Outcome, string> = { passed: '✓', failed: '✗', errored: '⚠', skipped: '○' };

export interface Health {
  state: Outcome | 'unknown' | 'none' | 'unrun' | 'stale' | 'running' | 'unsaved';
  /** The short text of the badge. */
  badgeText: string;
  /** The full description, for the tooltip and the panel. */
  summary: string;
}

export function getHealth(status: CellStatus): Health {
  const { result } = status;
  if (status.running) {
    return { state: 'running', badgeText: '…', summary: 'running' };
  }
  if (status.unsaved) {
    return { state: 'unsaved', badgeText: 'unsaved', summary: 'edits are not saved' };
  }
  if (!status.stateLoaded) {
    return { state: 'unknown', badgeText: '', summary: 'waiting for the kernel' };
  }
  if (!result?.tests.length) {
    return status.hasFile
      ? { state: 'unrun', badgeText: 'not run', summary: 'not run yet' }
      : { state: 'none', badgeText: '', summary: 'no tests' };
  }
  if (status.stale) {
    return { state: 'stale', badgeText: 'stale', summary: `stale, since ${status.stale} (last run: ${formatCounts(result)})` };
  }
  const state = (['failed', 'errored', 'passed'] as const).find(outcome => result[outcome] > 0) ?? 'skipped';
  const runCount = result.passed + result.failed + result.errored;
  return { state, badgeText: `${OUTCOME_ICONS[state]} ${result.passed}/${runCount}`, summary: formatCounts(result) };
}

function formatCounts(result: Result): string {
  const counts = (Object.keys(OUTCOME_ICONS) as Outcome[])
    .filter(outcome => result[outcome] > 0)
    .map(outcome => `${result[outcome]} ${outcome}`)
    .join(', ');
  return result.race ? `${counts}, with the race detector` : counts;
}
