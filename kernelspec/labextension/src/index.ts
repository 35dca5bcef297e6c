import type { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { IEditorServices } from '@jupyterlab/codeeditor';
import { ICompletionProviderManager } from '@jupyterlab/completer';
import { INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import style from 'style.css';

import { undoExecution } from './actions.js';
import type { CellView } from './cell.js';
import { coveragePlugin } from './coverage.js';
import { debuggerPlugin } from './debugger.js';
import { createElement } from './dom.js';
import type { NotebookTests } from './notebook.js';
import { NotebookView } from './view.js';

interface Command {
  id: string;
  /** The label in the command palette. A command without one is not listed there. */
  label?: string;
  keys: string[];
  selector: string;
  execute(view: CellView): void;
}

// Inside the panel, JupyterLab's own bindings for these keys would act on the cell.
const COMMANDS: Command[] = [
  {
    id: 'testcell:toggle',
    label: 'Show or Hide the Tests of the Cell',
    keys: ['T'],
    selector: '.jp-Notebook.jp-mod-commandMode .jp-CodeCell:has(.testcell-flask):focus',
    execute: view => view.togglePanel()
  },
  {
    id: 'testcell:run',
    label: 'Run the Tests of the Cell',
    keys: ['Shift Enter', 'Accel Enter'],
    selector: '.testcell-panel',
    execute: view => view.runTests()
  },
  {
    id: 'testcell:format',
    label: 'Format Cell',
    keys: ['Alt Shift F'],
    selector: '.jp-Notebook .jp-CodeCell:has(.testcell-flask)',
    execute: view => view.formatSource()
  },
  {
    id: 'testcell:leave',
    keys: ['Escape'],
    selector: '.testcell-panel',
    execute: view => view.cell.node.focus({ preventScroll: true })
  },
  { id: 'testcell:undo', keys: ['Accel Z'], selector: '.testcell-panel', execute: view => view.panel?.editor.undo() },
  {
    id: 'testcell:redo',
    keys: ['Accel Shift Z'],
    selector: '.testcell-panel',
    execute: view => view.panel?.editor.redo()
  },
  { id: 'testcell:dedent', keys: ['Shift Tab'], selector: '.testcell-editor', execute: view => view.panel?.dedent() },
  // These selectors are more specific than those of the notebook's completer.
  {
    id: 'testcell:complete',
    keys: ['Tab'],
    selector: '.jp-Notebook .testcell-panel .testcell-editor.jp-mod-completer-enabled:not(.jp-mod-at-line-beginning)',
    execute: view => void view.runCompleter('invoke')
  },
  {
    id: 'testcell:select-completion',
    keys: ['Enter'],
    selector: '.jp-Notebook .testcell-editor.jp-mod-completer-active',
    execute: view => void view.runCompleter('select')
  }
];

const NOTEBOOK_COMMANDS: { id: string; label: string; execute(tests: NotebookTests): Promise<void> }[] = [
  { id: 'testcell:run-stale', label: 'Run Stale Cells', execute: tests => tests.runStaleCells() },
  { id: 'testcell:undo-execution', label: 'Undo the Last Cell Execution (%undo)', execute: tests => undoExecution(tests.client) }
];

function activate(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker,
  editors: IEditorServices,
  palette: ICommandPalette | null,
  completion: ICompletionProviderManager | null
): void {
  document.head.append(createElement('style', {}, style));

  const views = new WeakMap<NotebookPanel, NotebookView>();
  const services = { createEditor: editors.factoryService.newInlineEditor, contents: app.serviceManager.contents, completion };
  const addView = (panel: NotebookPanel) => views.set(panel, new NotebookView(panel, services));
  notebooks.forEach(addView);
  notebooks.widgetAdded.connect((_, panel) => addView(panel));

  const getNotebookView = () => (notebooks.currentWidget ? views.get(notebooks.currentWidget) : undefined);
  for (const { id, label, execute } of NOTEBOOK_COMMANDS) {
    app.commands.addCommand(id, {
      label,
      isEnabled: () => getNotebookView()?.tests !== undefined,
      execute: () => {
        const tests = getNotebookView()?.tests;
        return tests && execute(tests);
      }
    });
    palette?.addItem({ command: id, category: 'Notebook Operations' });
  }

  const getActiveView = () => getNotebookView()?.activeCellView;
  for (const { id, label, keys, selector, execute } of COMMANDS) {
    app.commands.addCommand(id, {
      label,
      isEnabled: () => getActiveView() !== undefined,
      execute: () => {
        const view = getActiveView();
        if (view) {
          execute(view);
        }
      }
    });
    keys.forEach(key => app.commands.addKeyBinding({ command: id, keys: [key], selector }));
    if (label) {
      palette?.addItem({ command: id, category: 'Notebook Cell Operations' });
    }
  }
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'gotestcell:tests',
  description: 'Adds a health badge and a Tests panel to each Go cell.',
  autoStart: true,
  requires: [INotebookTracker, IEditorServices],
  optional: [ICommandPalette, ICompletionProviderManager],
  activate
};

export default [plugin, coveragePlugin, debuggerPlugin];
