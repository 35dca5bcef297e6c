import type { DocumentRegistry } from '@jupyterlab/docregistry';
import type { INotebookModel } from '@jupyterlab/notebook';
import type { Contents } from '@jupyterlab/services';

import { DraftStore, type Draft } from './drafts.js';
import { TestFile } from './file.js';
import { CellLineage } from './lineage.js';
import type { RequestFields, Responses, Source } from './messages.js';
import { ServerTestFiles } from './mirror.js';

// Below nbformat 4.5, cells get new ids each time the notebook is opened, which would orphan their test
// files.
const FIRST_MINOR_WITH_IDS = 5;

/** The operations that NotebookFiles requires from its notebook. */
export interface NotebookFilesOwner {
  sendRequest<T extends keyof Responses>(type: T, fields: RequestFields): Promise<Responses[T]>;
  listCellIds(): string[];
  notifyChanged(id: string): void;
  notifySaved(id: string): void;
}

/** The test files of one notebook by cell id. They follow their code when the cell list changes. */
export class NotebookFiles {
  private readonly drafts: DraftStore;
  private readonly files = new Map<string, TestFile>();
  private readonly lineage = new CellLineage();
  /** Resolves to the server's test files once the kernel has them, or to undefined if both share files. */
  private serverFiles: Promise<ServerTestFiles | undefined> | undefined;

  constructor(
    private readonly context: DocumentRegistry.IContext<INotebookModel>,
    private readonly contents: Contents.IManager,
    private readonly owner: NotebookFilesOwner
  ) {
    this.drafts = new DraftStore(context.path);
    this.drafts.listDrafts().forEach(([id, draft]) => this.addFile(id, draft));
    context.pathChanged.connect(() => this.drafts.renameNotebook(context.path));
  }

  /** Returns undefined unless the file was opened or has a draft. */
  findFile(id: string): TestFile | undefined {
    return this.files.get(id);
  }

  getFile(id: string): TestFile {
    return this.files.get(id) ?? this.addFile(id);
  }

  /** Saves or reloads every file, after a change of the kernel, the path or the file system. */
  syncAll(): void {
    this.serverFiles = undefined;
    this.files.forEach(file => void file.sync());
  }

  /** Records the text that the kernel has for the test file of the cell `id`. */
  setKernelSource(id: string, text: string): void {
    if (!this.files.get(id)?.unsaved) {
      this.lineage.setTestSource(id, text);
    }
  }

  setCellSource(id: string, source: string): void {
    this.lineage.setCellSource(id, source);
  }

  /** Moves and copies tests after one change of the cell list. `sources` has all code cells by id. */
  applyCellChange(sources: Map<string, string>): void {
    for (const [id, text] of this.lineage.applyChange(sources)) {
      const base = this.lineage.getTestSource(id);
      const file = this.files.get(id) ?? this.addFile(id, { text: base, base });
      file.model.sharedModel.setSource(text);
    }
  }

  ensureServerFiles(): Promise<ServerTestFiles | undefined> {
    this.serverFiles ??= this.uploadServerFiles().catch((error: unknown) => {
      this.serverFiles = undefined;
      throw error;
    });
    return this.serverFiles;
  }

  private addFile(id: string, draft?: Draft): TestFile {
    const fileOwner = {
      drafts: this.drafts,
      readFile: async () => {
        await this.ensureServerFiles();
        return this.owner.sendRequest('cell_get_tests', { cell_id: id });
      },
      writeFile: (source: string) => this.writeFile(id, source),
      notifyChanged: () => {
        if (file.unsaved) {
          this.lineage.setTestSource(id, file.model.sharedModel.getSource());
        }
        this.owner.notifyChanged(id);
      }
    };
    const file: TestFile = new TestFile(id, fileOwner, draft);
    this.files.set(id, file);
    return file;
  }

  private async writeFile(id: string, source: string): Promise<Source> {
    const { model } = this.context;
    if (model.nbformatMinor < FIRST_MINOR_WITH_IDS) {
      Object.assign(model.sharedModel, { nbformat_minor: FIRST_MINOR_WITH_IDS }); // its interface hides the setter
      model.dirty = true;
    }
    await (await this.ensureServerFiles())?.writeFile(id, source);
    const file = await this.owner.sendRequest('cell_set_tests', { cell_id: id, source });
    this.lineage.setTestSource(id, file.source);
    this.owner.notifySaved(id);
    return file;
  }

  /** Gives a kernel with another file system the server's test files, and saves those that only it has. */
  private async uploadServerFiles(): Promise<ServerTestFiles | undefined> {
    const { editor } = await this.owner.sendRequest('notebook_get_state', {});
    if (!editor.remote) {
      return undefined;
    }
    const serverFiles = new ServerTestFiles(this.contents, this.context.path);
    const sources = await serverFiles.readFiles();
    const kernelSources = new Map(Object.entries(editor.test_sources));
    for (const id of this.owner.listCellIds()) {
      const source = sources.get(id);
      const kernelSource = kernelSources.get(id);
      if (source !== undefined && source !== kernelSource) {
        await this.owner.sendRequest('cell_set_tests', { cell_id: id, source });
      } else if (source === undefined && kernelSource !== undefined) {
        await serverFiles.writeFile(id, kernelSource);
      }
    }
    return serverFiles;
  }
}
