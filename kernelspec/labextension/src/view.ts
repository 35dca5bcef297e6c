import type { Cell } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { Signal } from '@lumino/signaling';

import { CellView, type Services, type ViewContext } from './cell.js';
import { isTestcellKernel } from './client.js';
import { NotebookTests } from './notebook.js';
import { StatusToolbar } from './toolbar.js';

const TOOLBAR_ITEM = 'testcell-status';

const testsByContext = new WeakMap<NotebookPanel['context'], NotebookTests>();

/** Adds a test button to each code cell of a notebook widget, while its kernel is go-testcell. */
export class NotebookView {
  private readonly views = new Map<string, CellView>();
  private decoratedCells = new WeakSet<Cell>();
  private viewContext: ViewContext | undefined;
  private toolbar: StatusToolbar | undefined;

  constructor(
    private readonly panel: NotebookPanel,
    private readonly services: Services
  ) {
    void panel.context.ready.then(() => {
      if (!panel.isDisposed) {
        panel.sessionContext.kernelChanged.connect(this.onKernelChanged, this);
        panel.context.model.cells.changed.connect(this.decorateCells, this);
        this.onKernelChanged();
      }
    });
    panel.content.node.addEventListener('click', event => {
      const id = (event.target as Element).closest<HTMLElement>('.testcell-link')?.dataset.cellId;
      if (id !== undefined) {
        event.preventDefault(); // a click in a badge's summary would toggle its details
        this.goToNextCell([id]);
      }
    });
    panel.disposed.connect(() => {
      this.removeViews();
      Signal.clearData(this);
    });
  }

  get activeCellView(): CellView | undefined {
    const cell = this.panel.content.activeCell;
    return cell ? this.views.get(cell.model.id) : undefined;
  }

  get tests(): NotebookTests | undefined {
    return this.viewContext?.tests;
  }

  /** Activates the first of the cells `ids` after the active cell, wrapping around at the end. */
  private goToNextCell(ids: string[]): void {
    const notebook = this.panel.content;
    const indexes = notebook.widgets.flatMap((cell, index) => (ids.includes(cell.model.id) ? [index] : []));
    const index = indexes.find(index => index > notebook.activeCellIndex) ?? indexes[0];
    if (index !== undefined) {
      notebook.deselectAll();
      notebook.mode = 'command';
      notebook.activeCellIndex = index;
      void notebook.scrollToItem(index).then(() => notebook.activeCell?.node.focus({ preventScroll: true }), console.warn);
    }
  }

  private onKernelChanged(): void {
    const { context, sessionContext } = this.panel;
    if (!isTestcellKernel(sessionContext.session?.kernel?.name ?? context.model.defaultKernelName)) {
      this.removeViews();
    } else if (!this.viewContext) {
      const tests = testsByContext.get(context) ?? new NotebookTests(context, this.services.contents);
      testsByContext.set(context, tests);
      tests.changed.connect(this.render, this);
      this.viewContext = { ...this.services, tests, session: sessionContext, openCellIds: new Set() };
      this.toolbar = new StatusToolbar(tests, ids => this.goToNextCell(ids));
      if (!this.panel.toolbar.insertAfter('cellType', TOOLBAR_ITEM, this.toolbar)) {
        this.panel.toolbar.addItem(TOOLBAR_ITEM, this.toolbar);
      }
      this.decorateCells();
    }
  }

  private decorateCells(): void {
    const { viewContext } = this;
    if (!viewContext) {
      return;
    }
    for (const cell of this.panel.content.widgets) {
      if (cell.model.type === 'code' && !this.decoratedCells.has(cell)) {
        this.decoratedCells.add(cell);
        // In a windowed notebook, a cell has no content until it is needed.
        void cell.ready.then(() => {
          if (!cell.isDisposed && this.viewContext === viewContext) {
            this.addView(cell, viewContext);
          }
        });
      }
    }
  }

  private addView(cell: Cell, viewContext: ViewContext): void {
    const { id } = cell.model;
    const view = new CellView(cell, viewContext);
    this.views.set(id, view);
    cell.disposed.connect(() => {
      view.dispose();
      if (this.views.get(id) === view) {
        this.views.delete(id);
      }
    });
  }

  private render(_: unknown, id: string | null): void {
    if (id === null) {
      this.views.forEach(view => view.render());
    } else {
      this.views.get(id)?.render();
    }
  }

  private removeViews(): void {
    this.viewContext?.tests.changed.disconnect(this.render, this);
    this.viewContext = undefined;
    this.toolbar?.dispose();
    this.views.forEach(view => view.dispose());
    this.views.clear();
    this.decoratedCells = new WeakSet();
  }
}
