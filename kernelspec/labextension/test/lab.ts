import assert from 'node:assert/strict';
import { execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';

import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { chromium, type Browser, type Locator, type Page } from 'playwright-core';

declare global {
  interface Window {
    jupyterapp: JupyterFrontEnd;
    getNotebook(): NotebookPanel;
  }
}

const TIMEOUT_MS = Number(process.env.LAB_TIMEOUT_MS ?? 120_000);

/** Polls `getActual` until it returns `expected`, and fails after TIMEOUT_MS. */
export async function waitUntilEqual<T>(getActual: () => T | Promise<T>, expected: T): Promise<void> {
  const deadline = Date.now() + TIMEOUT_MS;
  let actual = await getActual();
  while (!isDeepStrictEqual(actual, expected) && Date.now() < deadline) {
    await sleep(50);
    actual = await getActual();
  }
  assert.deepEqual(actual, expected);
}

/** Returns Go source that waits until the file `name` exists. */
export function makeWaitLoop(name: string): string {
  return `for { if _, err := os.Stat("${name}"); err == nil { break }; time.Sleep(10 * time.Millisecond) }`;
}

/** A Jupyter server on loopback with its own root directory and settings. */
export class JupyterServer {
  url = '';
  readonly token = randomUUID();
  private readonly tempDir = mkdtempSync(join(tmpdir(), 'testcell-lab-'));
  private readonly process: ChildProcess;

  protected constructor(command: 'lab' | 'server', extraFlags: string[]) {
    const { tempDir, token } = this;
    mkdirSync(join(tempDir, 'root'));
    const flags = ['--no-browser', '--allow-root', '--ip=127.0.0.1', '--port=0', '--log-level=ERROR'];
    // A plain server also loads JupyterLab as an extension.
    const offlineFlags = [
      '--LabApp.news_url=None',
      '--LabApp.extension_manager=readonly',
      '--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate'
    ];
    this.process = spawn('jupyter', [command, ...flags, ...offlineFlags, ...extraFlags], {
      cwd: join(tempDir, 'root'),
      stdio: ['ignore', 'ignore', 'inherit'],
      env: { ...process.env, JUPYTER_TOKEN: token, JUPYTER_CONFIG_DIR: join(tempDir, 'config'), JUPYTER_RUNTIME_DIR: tempDir }
    });
    process.on('exit', () => this.process.kill());
  }

  /** Starts a plain server, which can serve as a gateway. */
  static startGateway(): Promise<JupyterServer> {
    return new JupyterServer('server', []).waitForStart();
  }

  protected async waitForStart(): Promise<this> {
    const serverInfoPath = join(this.tempDir, `jpserver-${String(this.process.pid)}.json`);
    await waitUntilEqual(() => existsSync(serverInfoPath) && readFileSync(serverInfoPath, 'utf8').endsWith('}'), true);
    this.url = (JSON.parse(readFileSync(serverInfoPath, 'utf8')) as { url: string }).url;
    return this;
  }

  async stop(): Promise<void> {
    this.process.kill();
    // A server with a gateway can block in its shutdown.
    const killTimer = setTimeout(() => this.process.kill('SIGKILL'), 15_000);
    await once(this.process, 'exit');
    clearTimeout(killTimer);
    rmSync(this.tempDir, { recursive: true });
  }

  resolvePath(name: string): string {
    return join(this.tempDir, 'root', name);
  }

  /** Returns undefined if the file does not exist. */
  readFile(name: string): string | undefined {
    return existsSync(this.resolvePath(name)) ? readFileSync(this.resolvePath(name), 'utf8') : undefined;
  }

  writeFile(name: string, text: string): void {
    mkdirSync(dirname(this.resolvePath(name)), { recursive: true });
    writeFileSync(this.resolvePath(name), text);
  }
}

/** A JupyterLab server, and a Chromium client. */
export class Lab extends JupyterServer {
  private constructor(
    private readonly browser: Browser,
    flags: string[]
  ) {
    super('lab', ['--expose-app-in-browser', '--ServerApp.tornado_settings={"page_config_data": {"buildAvailable": False}}', ...flags]);
  }

  static async start(flags: string[] = []): Promise<Lab> {
    const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
    const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
    return new Lab(browser, flags).waitForStart();
  }

  override async stop(): Promise<void> {
    await this.browser.close();
    await super.stop();
  }

  /** Writes a Go notebook with these code cells by id. */
  writeNotebook(name: string, sources: Record<string, string>, minor = 5): void {
    const cells = Object.entries(sources).map(([id, source]) => ({
      id: minor < 5 ? undefined : id,
      source,
      cell_type: 'code',
      metadata: {},
      outputs: [],
      execution_count: null
    }));
    const metadata = { kernelspec: { name: 'go-testcell', display_name: 'Go (testcell)', language: 'go' } };
    this.writeFile(name, JSON.stringify({ cells, metadata, nbformat: 4, nbformat_minor: minor }));
  }

  async openNotebook(name: string, notebookSettings: object = {}): Promise<Tab> {
    const settings = {
      'notebook-extension/tracker': notebookSettings,
      'apputils-extension/notification': { fetchNews: 'false' }
    };
    for (const [plugin, values] of Object.entries(settings)) {
      this.writeFile(`../config/lab/user-settings/@jupyterlab/${plugin}.jupyterlab-settings`, JSON.stringify(values));
    }
    const page = await this.browser.newPage({ viewport: { width: 1200, height: 900 } });
    page.setDefaultTimeout(TIMEOUT_MS);
    await page.addInitScript(() => {
      window.getNotebook = () => window.jupyterapp.shell.currentWidget as NotebookPanel;
    });
    const tab = new Tab(page, `${this.url}lab/workspaces/${randomUUID()}/tree/`, this.token);
    await tab.loadNotebook(name);
    return tab;
  }
}

/** A browser tab with one notebook. */
export class Tab {
  /** Uncaught errors whose stack includes the extension's code. */
  readonly errors: string[] = [];

  constructor(
    readonly page: Page,
    private readonly url: string,
    private readonly token: string
  ) {
    page.on('dialog', dialog => void dialog.accept());
    page.on('pageerror', error => {
      if (error.stack?.includes('/gotestcell/')) {
        this.errors.push(error.stack);
      }
    });
  }

  async loadNotebook(name: string): Promise<void> {
    await this.page.goto(`${this.url}${name}?token=${this.token}`);
    await this.page.locator('.jp-Notebook .jp-Cell').first().waitFor();
    await this.page.locator('#jupyterlab-splash').waitFor({ state: 'detached' });
    await this.waitForKernel();
  }

  /** Closes all documents without saving them, and shuts down their kernels. */
  async closeDocuments(): Promise<void> {
    await this.page.evaluate(async () => {
      const { shell, serviceManager } = window.jupyterapp;
      Array.from(shell.widgets('main')).forEach(widget => widget.dispose());
      await serviceManager.sessions.refreshRunning();
      await Promise.all(Array.from(serviceManager.sessions.running(), session => serviceManager.sessions.shutdown(session.id)));
    });
  }

  async switchNotebook(path: string): Promise<void> {
    await this.closeDocuments();
    await this.executeCommand('docmanager:open', { path });
    await this.page.locator('.jp-Notebook .jp-Cell').first().waitFor();
    await this.waitForKernel();
  }

  async close(): Promise<void> {
    await this.closeDocuments();
    await this.page.close();
    assert.deepEqual(this.errors, []);
  }

  /** A command that runs before the kernel connects would open the kernel selection dialog. */
  async waitForKernel(): Promise<void> {
    await this.page.waitForFunction(
      () => window.getNotebook().sessionContext.session?.kernel?.connectionStatus === 'connected'
    );
  }

  /** Saves the notebook, and reloads the page. */
  async reload(): Promise<void> {
    await this.page.evaluate(() => window.getNotebook().context.save());
    await this.loadNotebook(await this.page.evaluate(() => window.getNotebook().context.path));
  }

  async executeCommand(id: string, args: Record<string, string> = {}): Promise<void> {
    await this.page.evaluate(
      async ({ id, args }) => {
        await window.jupyterapp.commands.execute(id, args);
      },
      { id, args }
    );
  }

  getCell(index: number): Locator {
    return this.page.locator(`.jp-Notebook .jp-Cell[data-windowed-list-index="${index}"]`);
  }

  getBadge(index: number): Locator {
    return this.getCell(index).getByRole('button', { name: /^Tests: / });
  }

  getPanel(index: number): Locator {
    return this.getCell(index).getByRole('region', { name: 'Tests of the cell' });
  }

  getTestEditor(index: number): Locator {
    return this.getPanel(index).getByRole('textbox', { name: 'Test file' });
  }

  getCodeEditor(index: number): Locator {
    return this.getCell(index).locator('.jp-InputArea .cm-content');
  }

  getState(index: number): Promise<string | null> {
    return this.getBadge(index).getAttribute('data-state');
  }

  /** Waits for the states of the first cells. */
  async expectStates(...states: string[]): Promise<void> {
    await waitUntilEqual(() => Promise.all(states.map((_, index) => this.getState(index))), states);
  }

  /**
   * Waits until both the flasks and the output badges of the first cells show `states`. A cell without a
   * result may have any output badge that is not green.
   */
  async expectBadges(...states: string[]): Promise<void> {
    const describeCell = async (index: number) => {
      const state = await this.getState(index);
      const badges = await this.getCell(index)
        .locator('.testcell-badge summary > span')
        .evaluateAll(nodes => nodes.map(node => [node.textContent, getComputedStyle(node.closest('details') ?? node).filter].join(' ')));
      const outputStates = badges.map(text => (/stale|grayscale/.test(text) ? 'stale' : text.startsWith('✓') ? 'passed' : 'failed'));
      const isConsistent = state === 'none' || state === 'unrun' ? !outputStates.includes('passed') : outputStates.join() === state;
      return isConsistent ? state : `${String(state)} beside [${badges.join()}]`;
    };
    await waitUntilEqual(() => Promise.all(states.map((_, index) => describeCell(index))), states);
  }

  async selectCell(index: number): Promise<void> {
    await this.page.evaluate(index => {
      window.getNotebook().content.activeCellIndex = index;
    }, index);
  }

  getActiveIndex(): Promise<number> {
    return this.page.evaluate(() => window.getNotebook().content.activeCellIndex);
  }

  getCellId(index: number): Promise<string> {
    return this.page.evaluate(index => window.getNotebook().context.model.cells.get(index).id, index);
  }

  async openPanel(index: number): Promise<void> {
    await this.getBadge(index).click();
    await this.getPanel(index).getByText('_test.go').first().waitFor();
  }

  async replaceText(editor: Locator, text: string): Promise<void> {
    await editor.click();
    await this.page.keyboard.press('Control+a');
    await (text ? this.page.keyboard.insertText(text) : this.page.keyboard.press('Delete'));
  }

  async appendText(editor: Locator, keys: string): Promise<void> {
    await editor.click();
    await this.page.keyboard.press('Control+End');
    await this.page.keyboard.type(keys);
  }

  /** Waits until the kernel has processed all pending requests. */
  async waitForIdle(): Promise<void> {
    await this.page.evaluate(async () => {
      await window.getNotebook().sessionContext.session?.kernel?.requestExecute({ code: '', silent: true }).done;
    });
  }

  async changeKernel(name: string | null): Promise<void> {
    await this.page.evaluate(async name => {
      const session = window.getNotebook().sessionContext;
      await (name ? session.changeKernel({ name }) : session.shutdown());
    }, name);
  }
}
