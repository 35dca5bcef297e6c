import { StateEffect, StateField, type Text } from '@codemirror/state';
import { Decoration, EditorView, type DecorationSet } from '@codemirror/view';
import type { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import type { Cell } from '@jupyterlab/cells';
import { INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import { KernelMessage } from '@jupyterlab/services';

import type { Coverage, UncoveredLine } from './messages.js';

const COVERAGE_MIME_TYPE = 'application/vnd.gotestcell.coverage+json';
const CLEAR_COMMAND = 'testcell:clear-coverage';

const setMarks = StateEffect.define<UncoveredLine[]>();

const uncoveredMark = Decoration.line({ class: 'testcell-uncovered', attributes: { title: 'A statement on this line did not run' } });

/** Returns no marks if `doc` was edited after the run. */
function createMarks(doc: Text, lines: UncoveredLine[]): DecorationSet {
  const isCurrent = lines.every(({ line, text }) => line <= doc.lines && doc.line(line).text === text);
  return isCurrent ? Decoration.set(lines.map(({ line }) => uncoveredMark.range(doc.line(line).from))) : Decoration.none;
}

const marksField = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update: (marks, transaction) => {
    const lines = transaction.effects.find(effect => effect.is(setMarks))?.value;
    if (lines) {
      return createMarks(transaction.newDoc, lines);
    }
    return transaction.docChanged ? Decoration.none : marks;
  },
  provide: field => EditorView.decorations.from(field)
});

/** Replaces the marks of `cell`. A cell outside the viewport gets its editor later. */
async function markLines(cell: Cell, lines: UncoveredLine[]): Promise<void> {
  await cell.ready;
  const view = cell.editor && EditorView.findFromDOM(cell.editor.host);
  if (view && !view.state.field(marksField, false) && lines.length > 0) {
    cell.editor.injectExtension(marksField);
  }
  view?.dispatch({ effects: setMarks.of(lines) });
}

function showCoverage(panel: NotebookPanel, files: Coverage['files']): void {
  for (const cell of panel.content.widgets) {
    void markLines(cell, files.findLast(file => file.cell_id === cell.model.id)?.uncovered_lines ?? []);
  }
}

/** Returns the total, and the percentage of each cell and file. */
export function formatCoverage({ percent, files }: Coverage): string {
  const details = files.map(file => `${file.name}: ${file.percent.toFixed(1)}%`).join(', ');
  return files.length > 0 ? `Coverage: ${percent.toFixed(1)}% of statements (${details})` : 'Coverage: no statements';
}

function watchNotebook(panel: NotebookPanel): void {
  panel.sessionContext.iopubMessage.connect((_, message) => {
    const coverage = KernelMessage.isDisplayDataMsg(message) && message.content.data[COVERAGE_MIME_TYPE];
    if (coverage) {
      showCoverage(panel, (coverage as unknown as Coverage).files);
    }
  }, panel);
}

function activate(app: JupyterFrontEnd, notebooks: INotebookTracker, palette: ICommandPalette | null): void {
  notebooks.forEach(watchNotebook);
  notebooks.widgetAdded.connect((_, panel) => watchNotebook(panel));
  app.commands.addCommand(CLEAR_COMMAND, {
    label: 'Clear the Coverage Marks',
    isEnabled: () => notebooks.currentWidget !== null,
    execute: () => notebooks.currentWidget && showCoverage(notebooks.currentWidget, [])
  });
  palette?.addItem({ command: CLEAR_COMMAND, category: 'Notebook Operations' });
}

export const coveragePlugin: JupyterFrontEndPlugin<void> = {
  id: 'gotestcell:coverage',
  description: 'Marks the lines that a run with -cover did not reach.',
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ICommandPalette],
  activate
};
