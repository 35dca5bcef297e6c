import type { CodeEditor } from '@jupyterlab/codeeditor';
import { UUID } from '@lumino/coreutils';
import { Widget } from '@lumino/widgets';

import { createButton, createElement, setText } from './dom.js';
import type { TestFile } from './file.js';
import { getHealth } from './health.js';
import { linkCellNames } from './links.js';
import type { CellStatus, NotebookTests } from './notebook.js';
import { createTestList } from './results.js';

const NO_TESTS_HINT = 'Write tests here, such as func TestName(t *testing.T) { … }. They see the values of the cell.';

/** The Tests panel under a cell: the editor of its test file, and its results. */
export class TestsPanel extends Widget {
  readonly editor: CodeEditor.IEditor;

  private readonly file: TestFile;
  private readonly runButton = createButton('Run tests', () => void this.tests.runTests(this.cellId));
  private readonly coverButton = createButton('Coverage', () => void this.tests.runTests(this.cellId, { cover: true }));
  private readonly fuzzButton = createButton('Fuzz', () => void this.tests.runTests(this.cellId, { fuzz: '.' }));
  private readonly raceCheckbox = createElement('input', { type: 'checkbox' });
  private readonly summary = createElement('span', { class: 'testcell-summary', role: 'status' });
  private readonly fileStatus = createElement('span', { class: 'testcell-note testcell-file' });
  private readonly errorMessage = createElement('div', { class: 'testcell-problem', role: 'alert' });
  private readonly conflictButtons = createElement('div', { class: 'testcell-row' });
  private readonly note = createElement('div', { class: 'testcell-note' });
  private readonly results = createElement('div', { class: 'testcell-results', role: 'group', 'aria-label': 'Test results' });
  private resultsKey = '';
  private readonly messages = new Map<HTMLElement, string>();

  constructor(
    private readonly cellId: string,
    private readonly tests: NotebookTests,
    createEditor: CodeEditor.Factory
  ) {
    super({ node: createElement('section', { class: 'testcell-panel', 'aria-label': 'Tests of the cell' }) });
    this.id = `testcell-panel-${UUID.uuid4()}`; // the key of its completer
    this.file = tests.getFile(cellId);
    const host = createElement('div', { class: 'testcell-editor' });
    this.runButton.title = 'Run the tests (Shift+Enter)';
    this.coverButton.title = 'Run the tests, and mark the lines that do not run';
    this.fuzzButton.title = 'Generate inputs for each fuzz test for 10 seconds';
    this.conflictButtons.append(
      createButton('Keep my edits', () => this.file.resolveConflict('editor')),
      createButton('Use the file', () => this.file.resolveConflict('file'))
    );
    this.raceCheckbox.addEventListener('change', () => tests.setRaceEnabled(cellId, this.raceCheckbox.checked));
    const raceTitle = 'Run the tests in a second worker, with -race. Its first build takes a few minutes.';
    const raceOption = createElement('label', { class: 'testcell-option', title: raceTitle }, this.raceCheckbox, 'Race detector');
    const buttons = [this.runButton, this.coverButton, this.fuzzButton];
    const header = createElement('div', { class: 'testcell-row' }, ...buttons, raceOption, this.summary, this.fileStatus);
    this.node.append(header, host, this.errorMessage, this.conflictButtons, this.note, this.results);

    this.editor = createEditor({ host, model: this.file.model, config: { lineNumbers: true, indentUnit: 'Tab' } });
    host
      .querySelector('[role=textbox]')
      ?.setAttribute('aria-label', 'Test file. Shift+Enter runs the tests, Escape leaves the editor.');
    // Otherwise the notebook takes the focus, or starts a cell selection.
    this.node.addEventListener('mousedown', event => event.stopPropagation());
    host.addEventListener('focusin', () => void this.file.sync());
    host.addEventListener('focusout', () => this.file.unsaved && void this.file.sync());
    void this.file.sync();
  }

  render(status: CellStatus): void {
    const { file } = this;
    const health = getHealth(status);
    this.node.dataset.state = health.state;
    for (const button of [this.runButton, this.coverButton, this.fuzzButton]) {
      button.setAttribute('aria-disabled', String(status.running));
    }
    this.fuzzButton.hidden = !status.result?.tests.some(test => test.name.startsWith('Fuzz'));
    this.raceCheckbox.checked = this.tests.isRaceEnabled(this.cellId);
    if (this.editor.getOption('readOnly') !== !file.loaded) {
      this.editor.setOption('readOnly', !file.loaded);
    }
    this.setMessage(this.summary, `Tests: ${health.summary}`);
    setText(this.fileStatus, file.loaded ? file.path + formatSaveStatus(file) : 'Waiting for the kernel…');
    this.setMessage(this.errorMessage, formatFileError(file) || status.errorMessage);
    this.conflictButtons.hidden = file.conflictingText === undefined;
    const reran = status.reran.map(cell => `Ran ${cell.label} first: ${cell.reason}`);
    this.setMessage(this.note, health.state === 'none' ? NO_TESTS_HINT : [...reran, status.toolNote].join('\n').trim());

    const tests = status.result?.tests ?? [];
    const resultsKey = JSON.stringify([file.path, tests]);
    this.results.classList.toggle('testcell-outdated', status.stale !== '' || status.running);
    if (resultsKey !== this.resultsKey) {
      this.resultsKey = resultsKey;
      this.results.replaceChildren(createTestList(tests, file.path, line => this.goToLine(line)));
      linkCellNames(this.results, this.tests.resolveReference);
    }
  }

  /** Removes one level of indentation from the selected lines. */
  dedent(): void {
    const { start, end } = this.editor.getSelection();
    const { sharedModel } = this.file.model;
    sharedModel.transact(() => {
      for (let line = Math.max(start.line, end.line); line >= Math.min(start.line, end.line); line--) {
        const offset = this.editor.getOffsetAt({ line, column: 0 });
        const indentation = /^(\t| {1,4})/.exec(this.editor.getLine(line) ?? '')?.[0] ?? '';
        sharedModel.updateSource(offset, offset + indentation.length, '');
      }
    });
  }

  override dispose(): void {
    this.editor.dispose();
    super.dispose();
  }

  private setMessage(node: HTMLElement, text: string): void {
    if (this.messages.get(node) !== text) {
      this.messages.set(node, text);
      node.textContent = text;
      linkCellNames(node, this.tests.resolveReference);
    }
  }

  private goToLine(line: number): void {
    this.editor.setCursorPosition({ line: Math.max(0, Math.min(line, this.editor.lineCount) - 1), column: 0 });
    this.editor.focus();
  }
}

function formatSaveStatus(file: TestFile): string {
  if (!file.unsaved) {
    return '';
  }
  return file.errorMessage ? ' · not saved' : ' · saving…';
}

function formatFileError(file: TestFile): string {
  if (!file.errorMessage) {
    return '';
  }
  if (!file.unsaved) {
    return `Cannot read the test file: ${file.errorMessage}.`;
  }
  const recoveryHint = file.draftStored
    ? 'This browser keeps your edits until they are saved.'
    : 'Copy your edits before you leave this page.';
  return `Not saved: ${file.errorMessage}. ${recoveryHint}`;
}
