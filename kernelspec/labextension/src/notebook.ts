import type { ICellModel, ICodeCellModel } from '@jupyterlab/cells';
import type { DocumentRegistry } from '@jupyterlab/docregistry';
import type { INotebookModel } from '@jupyterlab/notebook';
import type { Contents } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';

import { notifyError } from './actions.js';
import { CodeCellList } from './cells.js';
import { Client } from './client.js';
import { formatCoverage } from './coverage.js';
import { EditTracker } from './edits.js';
import type { TestFile } from './file.js';
import { NotebookFiles } from './files.js';
import { findCellReference, type ReferenceResolver } from './links.js';
import { getErrorMessage, type EditorState, type Responses, type RequestFields, type Rerun, type Result, type State, type ToolFlags } from './messages.js';
import { replaceOutputs, updateOutputBadge } from './outputs.js';
import { connectProgressNotification } from './progress.js';

const STATE_DEBOUNCE_MS = 500;

// The delay of a state request after a cell has run or a file was saved. It coalesces bursts of those.
const REFRESH_DELAY_MS = 100;

// The notebook metadata that holds the path under which its tests were last stored.
const PATH_METADATA_KEY = 'testcell_path';

/** The status of one cell's tests. */
export interface CellStatus {
  /** False until the kernel has sent the notebook's test state. */
  stateLoaded: boolean;
  result?: Result;
  /** The reason that `result` is stale, or empty. */
  stale: string;
  /** The reason that the cell itself must run again, or empty. */
  cellStaleReason: string;
  hasFile: boolean;
  running: boolean;
  /** Whether edits of the test file could not be saved. */
  unsaved: boolean;
  /** The error of the last run or state request, or empty. */
  errorMessage: string;
  reran: Rerun[];
  /** The coverage of the last run, or the progress of its fuzzer, or empty. */
  toolNote: string;
}

interface RunStatus {
  running?: boolean;
  errorMessage?: string;
  reran?: Rerun[];
  toolNote?: string;
}

/**
 * The test state of one notebook, shared by its views. It is keyed by cell id, which is stable when the
 * model and widget are replaced: when a cell is moved, converted, or deleted and restored.
 */
export class NotebookTests {
  /** Emits the id of a cell whose status may have changed, or null for all cells. */
  readonly changed = new Signal<this, string | null>(this);

  readonly client: Client;

  private readonly cells: CodeCellList;
  private readonly files: NotebookFiles;
  private readonly edits = new EditTracker();
  private readonly runs = new Map<string, RunStatus>();
  private readonly raceCellIds = new Set<string>();
  private results: Map<string, Result> | undefined;
  private testFiles = new Set<string>();
  private errorMessage = '';
  private editorState: EditorState | undefined;
  /** The cell that the kernel is running without an execute request. */
  private rerunningCell: ICodeCellModel | undefined;
  private staleCells = new Map<string, string>();
  /** The value of the reactive switch until the kernel has confirmed it. */
  private pendingReactive: boolean | undefined;
  /** The last path under which a kernel had the notebook's tests. */
  private previousPath: string;
  private statePending = false;
  private refetchState = false;
  private debounceTimer = 0;

  constructor(
    private readonly context: DocumentRegistry.IContext<INotebookModel>,
    contents: Contents.IManager
  ) {
    this.client = new Client(context.sessionContext);
    connectProgressNotification(context.sessionContext);
    const savedPath: unknown = context.model.getMetadata(PATH_METADATA_KEY);
    this.previousPath = typeof savedPath === 'string' ? savedPath : context.localPath;
    this.files = new NotebookFiles(context, contents, {
      sendRequest: (type, fields) => this.sendRequest(type, fields),
      listCellIds: () => this.listCellIds(),
      notifyChanged: id => this.changed.emit(id),
      notifySaved: id => this.recordEdit(this.cells.getIndex(id), id)
    });
    this.cells = new CodeCellList(context, this.files, {
      recordEdit: (cellIndex, editedId) => this.recordEdit(cellIndex, editedId),
      notifyExecutionState: cell => this.onExecutionState(cell)
    });
    this.client.reset.connect(this.refreshAll, this);
    this.client.stateReceived.connect((_, state) => this.applyState(state));
    this.client.outputsReceived.connect((_, message) => {
      const cell = this.cells.get(message.cell_id);
      if (cell) {
        replaceOutputs(cell, message);
      }
      this.rerunningCell = message.done ? undefined : cell;
    });
    this.client.reset.connect(() => {
      if (this.rerunningCell?.isDisposed === false) {
        this.rerunningCell.executionState = 'idle';
      }
      this.rerunningCell = undefined;
    });
    this.client.executed.connect(this.scheduleRefresh, this);
    contents.fileChanged.connect(this.scheduleRefresh, this);
    context.saveState.connect((_, state) => {
      if (state === 'started' && (this.results?.size ?? 0) + this.testFiles.size > 0) {
        context.model.setMetadata(PATH_METADATA_KEY, this.previousPath);
      }
    });
    context.pathChanged.connect(this.refreshAll, this);
    const refreshAll = () => this.refreshAll(); // files may have changed while another window had the focus
    window.addEventListener('focus', refreshAll);
    context.disposed.connect(() => {
      window.removeEventListener('focus', refreshAll);
      Signal.clearData(this);
    });
    this.cells.update();
    this.refreshAll();
  }

  getStatus(id: string): CellStatus {
    const result = this.results?.get(id);
    const file = this.files.findFile(id);
    const run = this.runs.get(id);
    const hasFile = this.testFiles.has(id);
    const executing = (hasFile || result !== undefined) && this.cells.get(id)?.executionState === 'running';
    return {
      stateLoaded: this.results !== undefined,
      result,
      stale: result ? this.getStaleReason(result) : '',
      cellStaleReason: this.staleCells.get(id) ?? '',
      hasFile,
      running: run?.running === true || executing,
      unsaved: file !== undefined && file.unsaved && file.errorMessage !== '',
      errorMessage: run?.errorMessage ?? this.errorMessage,
      toolNote: run?.toolNote ?? '',
      reran: run?.reran ?? []
    };
  }

  listCellIds(): string[] {
    return this.cells.listIds();
  }

  get isReactive(): boolean {
    return this.pendingReactive ?? this.editorState?.reactive ?? false;
  }

  readonly resolveReference: ReferenceResolver = name =>
    findCellReference(name, Array.from<ICellModel>(this.context.model.cells), this.editorState?.execution_counts ?? {});

  /** Runs the stale cells, and then the tests whose results are still stale. */
  async runStaleCells(): Promise<void> {
    try {
      const state = await this.sendRequest('notebook_run_stale', {});
      this.applyState(state);
      for (const result of state.results.filter(result => result.stale)) {
        await this.runTests(result.cell_id);
        if (this.runs.get(result.cell_id)?.errorMessage) {
          throw new Error(this.runs.get(result.cell_id)?.errorMessage);
        }
      }
    } catch (error) {
      notifyError('Run stale cells', error);
    }
    void this.fetchState();
  }

  async setReactive(reactive: boolean): Promise<void> {
    this.pendingReactive = reactive;
    try {
      this.applyState(await this.sendRequest('notebook_set_reactive', { reactive }));
    } catch (error) {
      notifyError('Reactive mode', error);
    }
    this.pendingReactive = undefined;
    this.changed.emit(null);
  }

  getFile(id: string): TestFile {
    return this.files.getFile(id);
  }

  isRaceEnabled(id: string): boolean {
    return this.raceCellIds.has(id);
  }

  /** Selects whether `runTests(id)` uses the race detector. */
  setRaceEnabled(id: string, isEnabled: boolean): void {
    this.raceCellIds[isEnabled ? 'add' : 'delete'](id);
    this.changed.emit(id);
  }

  async runTests(id: string, toolFlags: ToolFlags = {}): Promise<void> {
    if (this.runs.get(id)?.running) {
      return;
    }
    this.setRunStatus(id, { running: true });
    const showProgress = (_: unknown, line: string) => this.setRunStatus(id, { running: true, toolNote: line });
    this.client.fuzzProgressReceived.connect(showProgress);
    try {
      const file = this.getFile(id);
      await file.sync();
      if (file.errorMessage) {
        throw new Error(file.errorMessage);
      }
      const editVersion = this.edits.version;
      const result = await this.sendRequest('cell_run_tests', { cell_id: id, race: this.isRaceEnabled(id), ...toolFlags });
      this.results?.set(id, result);
      this.edits.markTested(id, editVersion);
      this.setRunStatus(id, { reran: result.reran, toolNote: result.coverage ? formatCoverage(result.coverage) : this.runs.get(id)?.toolNote });
    } catch (error) {
      this.setRunStatus(id, { errorMessage: `The tests did not run: ${getErrorMessage(error)}` });
    }
    this.client.fuzzProgressReceived.disconnect(showProgress);
    void this.fetchState();
  }

  private setRunStatus(id: string, run: RunStatus): void {
    this.runs.set(id, run);
    this.changed.emit(id);
  }

  private getStaleReason(result: Result): string {
    if (this.files.findFile(result.cell_id)?.unsaved) {
      return 'its tests were edited';
    }
    if (result.stale) {
      return result.stale_reason ?? 'it is out of date';
    }
    return this.edits.getStaleReason(result.cell_id, this.cells.getIndex(result.cell_id) ?? 0, this.client.connected);
  }

  private async sendRequest<T extends keyof Responses>(type: T, fields: RequestFields): Promise<Responses[T]> {
    const notebook = this.context.localPath;
    const cells = this.cells.listSources();
    if (fields.cell_id !== undefined && !this.cells.get(fields.cell_id)) {
      cells.push({ id: fields.cell_id, source: '', tags: [] }); // the last edits of a deleted cell's tests are saved too
    }
    const request = { ...fields, notebook, previous_notebook: this.previousPath, cells, editor: true };
    this.edits.markSent();
    const response = await this.client.sendRequest(type, request);
    if (type !== 'cell_run_tests') {
      this.previousPath = notebook;
    }
    return response;
  }

  private scheduleRefresh(): void {
    this.scheduleFetch(REFRESH_DELAY_MS);
  }

  private scheduleFetch(delayMs: number): void {
    clearTimeout(this.debounceTimer);
    this.debounceTimer = window.setTimeout(() => void this.fetchState(), delayMs);
  }

  private refreshAll(): void {
    this.files.syncAll();
    void this.fetchState();
  }

  /** Requests the test state. At most one request is in flight, however long the kernel is busy. */
  private async fetchState(): Promise<void> {
    clearTimeout(this.debounceTimer);
    this.refetchState = this.statePending;
    if (this.context.sessionContext.session?.kernel?.status === 'busy') {
      this.edits.markKernelBusy();
      this.changed.emit(null);
    }
    if (this.statePending || this.context.isDisposed) {
      return;
    }
    this.statePending = true;
    const editVersion = this.edits.version;
    try {
      const state = await this.sendRequest('notebook_get_state', {});
      this.edits.markChecked(editVersion);
      this.applyState(state);
      if (state.editor.remote) {
        await this.files.ensureServerFiles();
      }
    } catch (error) {
      this.errorMessage = `Cannot load the test state: ${getErrorMessage(error)}`;
      this.changed.emit(null);
    }
    this.statePending = false;
    if (this.refetchState) {
      void this.fetchState();
    }
  }

  private applyState(state: State): void {
    const previous = this.results;
    this.results = new Map(state.results.map(result => [result.cell_id, result]));
    this.testFiles = new Set(state.test_files);
    this.errorMessage = state.warning ?? '';
    this.editorState = state.editor;
    this.staleCells = new Map(Object.entries(state.editor.stale_cells));
    const badges = new Map(Object.entries(state.editor.badges));
    const testSources = new Map(Object.entries(state.editor.test_sources));
    for (const [id, cell] of this.cells.entries()) {
      this.files.setKernelSource(id, testSources.get(id) ?? '');
      if (cell.executionState !== 'running') {
        updateOutputBadge(cell, this.results.get(id), badges.get(id));
      }
    }
    for (const [id, run] of this.runs) {
      if (!run.running && previous?.get(id)?.ran_at !== this.results.get(id)?.ran_at) {
        this.runs.delete(id); // its errorMessage and reran describe an earlier run
      }
    }
    this.changed.emit(null);
  }

  private onExecutionState(cell: ICodeCellModel): void {
    if (cell.executionState === 'running' && this.edits.hasUnsentEdits && this.client.connected) {
      // This precedes the execute request, so that %tests, %stale and reactive mode see the edits.
      this.sendRequest('notebook_get_state', {}).catch(console.warn);
    }
    this.changed.emit(cell.id);
  }

  private recordEdit(cellIndex?: number, editedId?: string): void {
    this.edits.recordEdit(cellIndex, editedId);
    this.scheduleFetch(STATE_DEBOUNCE_MS);
    if (editedId !== undefined) {
      this.changed.emit(editedId);
    }
  }
}
