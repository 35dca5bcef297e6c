import { isCodeCellModel, type ICellModel, type ICodeCellModel } from '@jupyterlab/cells';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import type { INotebookModel } from '@jupyterlab/notebook';

import type { NotebookFiles } from './files.js';
import type { CellSource } from './messages.js';

/** The receiver of the changes that a CodeCellList observes. */
export interface CellObserver {
  /** `cellIndex` is that of the first changed code cell. `editedId` is its id if its source changed. */
  recordEdit(cellIndex: number | undefined, editedId?: string): void;
  notifyExecutionState(cell: ICodeCellModel): void;
}

/** Indexes the code cells of a notebook by id, and reports their changes. */
export class CodeCellList {
  private cells = new Map<string, ICodeCellModel>();
  private indexes = new Map<string, number>();
  /** The cells that the current transaction edited. */
  private readonly editedIds = new Set<string>();
  private listChanged = false;

  constructor(
    private readonly context: DocumentRegistry.IContext<INotebookModel>,
    private readonly files: NotebookFiles,
    private readonly observer: CellObserver
  ) {
    context.model.cells.changed.connect(this.update, this);
  }

  get(id: string): ICodeCellModel | undefined {
    return this.cells.get(id);
  }

  getIndex(id: string): number | undefined {
    return this.indexes.get(id);
  }

  entries(): Iterable<[string, ICodeCellModel]> {
    return this.cells.entries();
  }

  listIds(): string[] {
    return Array.from(this.cells.keys());
  }

  listSources(): CellSource[] {
    return Array.from<ICellModel>(this.context.model.cells).flatMap((cell, index) => {
      const tags: unknown = cell.getMetadata('tags');
      const source = cell.sharedModel.getSource();
      const position = index + 1;
      return cell.type === 'code' ? [{ id: cell.id, source, position, tags: Array.isArray(tags) ? tags.map(String) : [] }] : [];
    });
  }

  /** Reads the notebook's cell list. */
  update(): void {
    const previous = this.cells;
    const codeCells = Array.from<ICellModel>(this.context.model.cells).filter(isCodeCellModel);
    this.cells = new Map(codeCells.map(cell => [cell.id, cell]));
    const previousIds = Array.from(previous.keys());
    const firstMovedIndex = codeCells.findIndex((cell, index) => cell.id !== previousIds[index]);
    this.indexes = new Map(codeCells.map((cell, index) => [cell.id, index]));
    this.observer.recordEdit(firstMovedIndex < 0 ? undefined : firstMovedIndex);
    for (const [id, cell] of this.cells) {
      if (previous.get(id) !== cell) {
        this.watchCell(id, cell);
      }
    }
    this.listChanged = true;
    queueMicrotask(() => this.onTransactionEnd());
  }

  /** Runs after all signals of one change, since a merge or a split emits several. */
  private onTransactionEnd(): void {
    const getSource = (id: string) => this.cells.get(id)?.sharedModel.getSource() ?? '';
    if (this.listChanged && !this.context.isDisposed) {
      // JupyterLab reports a cell as deleted with the next execution, even if it was restored.
      const { deletedCells } = this.context.model;
      deletedCells.splice(0, Infinity, ...deletedCells.filter(id => !this.cells.has(id)));
      this.files.applyCellChange(new Map(this.listIds().map(id => [id, getSource(id)])));
    }
    this.editedIds.forEach(id => this.files.setCellSource(id, getSource(id)));
    this.editedIds.clear();
    this.listChanged = false;
  }

  private watchCell(id: string, cell: ICodeCellModel): void {
    cell.sharedModel.changed.connect((_, change) => {
      if (change.sourceChange) {
        this.observer.recordEdit(this.indexes.get(id), id);
        this.editedIds.add(id);
        queueMicrotask(() => this.onTransactionEnd());
      } else if (change.metadataChange?.has('tags')) {
        this.observer.recordEdit(this.indexes.get(id));
      } else if (change.executionStateChange) {
        this.observer.notifyExecutionState(cell);
      }
    });
    const file = this.files.findFile(id);
    if (file?.unsaved) {
      void file.sync();
    }
  }
}
