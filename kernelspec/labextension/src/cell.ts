import type { ISessionContext } from '@jupyterlab/apputils';
import type { Cell } from '@jupyterlab/cells';
import type { CodeEditor } from '@jupyterlab/codeeditor';
import type { ICompletionProviderManager } from '@jupyterlab/completer';
import type { Contents } from '@jupyterlab/services';
import type { PanelLayout } from '@lumino/widgets';

import { checkSource, formatCell } from './actions.js';
import { createDiagnosticsExtension } from './diagnostics.js';
import { createElement, setText } from './dom.js';
import { getHealth } from './health.js';
import { linkCellNames } from './links.js';
import type { NotebookTests } from './notebook.js';
import { TestsPanel } from './panel.js';

/** The JupyterLab services that the views use. */
export interface Services {
  createEditor: CodeEditor.Factory;
  contents: Contents.IManager;
  completion: ICompletionProviderManager | null;
}

/** State shared by the cells in one view of a notebook. */
export interface ViewContext extends Services {
  tests: NotebookTests;
  session: ISessionContext;
  /** The ids of the cells whose panel is open. A moved cell gets a new widget, which reopens the panel. */
  openCellIds: Set<string>;
}

/** The flask button of one cell's widget, and the panel that it opens. */
export class CellView {
  readonly badge = createElement('button', { type: 'button', class: 'testcell-flask', 'aria-expanded': 'false' });
  panel: TestsPanel | undefined;

  private readonly id: string;
  private completerSession: ISessionContext['session'] = null;
  private readonly staleMark = createElement('span', { class: 'testcell-stale-mark', role: 'img', hidden: '' }, 'stale');
  private readonly outputObserver = new MutationObserver(() => this.linkOutputs());

  constructor(
    readonly cell: Cell,
    private readonly viewContext: ViewContext
  ) {
    this.id = cell.model.id;
    this.badge.addEventListener('click', () => this.togglePanel());
    this.badge.addEventListener('mousedown', event => event.stopPropagation());
    cell.node.querySelector('.jp-Cell-inputWrapper')?.append(this.badge);
    cell.node.querySelector('.jp-Cell-inputWrapper')?.append(this.staleMark);
    const outputWrapper = cell.node.querySelector('.jp-Cell-outputWrapper');
    if (outputWrapper) {
      this.outputObserver.observe(outputWrapper, { childList: true, subtree: true });
      this.linkOutputs();
    }
    const { client } = viewContext.tests;
    // An extension cannot be removed, so it checks nothing after a change of kernel.
    const check = (source: string) => (this.badge.parentNode ? checkSource(client, source) : Promise.resolve([]));
    cell.editor?.injectExtension(createDiagnosticsExtension(check, client.executed));
    if (viewContext.openCellIds.has(this.id)) {
      this.openPanel();
    }
    this.render();
  }

  togglePanel(): void {
    if (this.viewContext.openCellIds.delete(this.id)) {
      this.badge.focus();
      this.panel?.dispose();
      this.panel = undefined;
      this.badge.setAttribute('aria-expanded', 'false');
    } else {
      this.viewContext.openCellIds.add(this.id);
      const panel = this.openPanel();
      panel.editor.focus();
      panel.node.scrollIntoView({ block: 'nearest' });
    }
  }

  formatSource(): void {
    if (!this.cell.readOnly) {
      void formatCell(this.viewContext.tests.client, this.cell.model);
    }
  }

  runTests(): void {
    if (!this.panel) {
      this.togglePanel();
    }
    void this.viewContext.tests.runTests(this.id);
  }

  /** Opens the completer of the test editor, or accepts its selection. */
  async runCompleter(action: 'invoke' | 'select'): Promise<void> {
    const { completion, session } = this.viewContext;
    if (this.panel && completion) {
      if (action === 'invoke' && this.completerSession !== session.session) {
        this.completerSession = session.session;
        await completion.updateCompleter({ widget: this.panel, editor: this.panel.editor, session: session.session });
      }
      completion[action](this.panel.id);
    }
  }

  render(): void {
    const status = this.viewContext.tests.getStatus(this.id);
    const { state, badgeText, summary } = getHealth(status);
    const label = `Tests: ${summary}`;
    if (this.badge.title !== label) {
      this.badge.title = label;
      this.badge.setAttribute('aria-label', label);
      this.badge.dataset.state = state;
      setText(this.badge, badgeText);
    }
    const staleReason = status.cellStaleReason || (state === 'stale' ? `its test result is out of date, since ${status.stale}` : '');
    const staleLabel = staleReason && `Stale: ${staleReason}`;
    if (this.staleMark.title !== staleLabel) {
      this.staleMark.title = staleLabel;
      this.staleMark.setAttribute('aria-label', staleLabel);
      this.staleMark.hidden = !staleLabel;
    }
    this.panel?.render(status);
  }

  dispose(): void {
    this.badge.remove();
    this.staleMark.remove();
    this.outputObserver.disconnect();
    this.panel?.dispose();
  }

  /** Links the cell names in badges, and in the kernel's notices, which are in italics. */
  private linkOutputs(): void {
    this.cell.node
      .querySelectorAll('.jp-OutputArea :is(.testcell-badge, .jp-RenderedHTML > i:only-child)')
      .forEach(element => linkCellNames(element, this.viewContext.tests.resolveReference));
  }

  private openPanel(): TestsPanel {
    this.panel = new TestsPanel(this.id, this.viewContext.tests, this.viewContext.createEditor);
    const { completion, session } = this.viewContext;
    this.completerSession = session.session;
    void completion?.updateCompleter({ widget: this.panel, editor: this.panel.editor, session: session.session });
    (this.cell.layout as PanelLayout).addWidget(this.panel);
    this.badge.setAttribute('aria-expanded', 'true');
    this.render();
    return this.panel;
  }
}
