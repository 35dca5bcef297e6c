import { after, before, it } from 'node:test';

import { Lab, waitUntilEqual, type Tab } from './lab.js';

const EXCEPTION_FILTERS = ['uncaught', 'assertion'];

let lab: Lab;

before(async () => {
  lab = await Lab.start();
});
after(() => lab.stop());

/** JupyterLab drops a click on the debugger's button while it initializes, so this clicks until a session starts. */
async function startDebugger({ page }: Tab): Promise<void> {
  const state = await page.evaluateHandle(() => {
    const state = { isStarted: false };
    window.getNotebook().sessionContext.session?.kernel?.anyMessage.connect((_, { msg }) => {
      state.isStarted ||= 'command' in msg.content && msg.content.command === 'initialize';
    });
    return state;
  });
  await waitUntilEqual(async () => {
    await page.locator('.jp-DebuggerBugButton[aria-disabled="false"]').click();
    const started = page.waitForFunction(({ isStarted }) => isStarted, state, { timeout: 5000 });
    return started.then(
      () => true,
      () => false
    );
  }, true);
}

/** Clicks the gutter beside the second line of a cell. */
async function addBreakpoint(tab: Tab, cellIndex: number): Promise<void> {
  const gutter = tab.getCell(cellIndex).locator('.cm-gutter.cm-breakpoint-gutter');
  await gutter.waitFor();
  const line = await tab.getCell(cellIndex).locator('.cm-line').nth(1).boundingBox();
  await tab.page.mouse.click(((await gutter.boundingBox())?.x ?? 0) + 5, (line?.y ?? 0) + 5);
  await tab.page.locator('.jp-DebuggerBreakpoint').first().waitFor();
}

it('stops at a breakpoint, steps, shows a local, and survives a reload', async () => {
  lab.writeNotebook('debug.ipynb', {
    define: 'func greet(name string, count int) string {\n\tgreeting := strings.Repeat("hi ", count)\n\treturn greeting + name\n}',
    call: 'names := []string{"Ann", "Bo"}\ngreet(names[0], 2)',
    start: 'go func() {\n\tfor { time.Sleep(time.Hour) }\n}()'
  });
  const tab = await lab.openNotebook('debug.ipynb');
  const { page } = tab;
  const listFrames = () => page.locator('.jp-DebuggerCallstackFrame-name').allInnerTexts();
  const listVariables = async () => {
    const texts = await page.locator('.jp-DebuggerVariables-body .jp-TreeItem').allTextContents();
    return texts.filter(text => text !== '');
  };
  const listExceptionFilters = async () => {
    await page.locator('.jp-debugger-pauseOnExceptions').click();
    const menu = page.locator('.jp-PauseOnExceptions-menu');
    await menu.waitFor({ state: 'attached' });
    const labels = await menu.locator('.lm-Menu-itemLabel').allTextContents();
    await page.keyboard.press('Escape');
    return labels;
  };
  await tab.executeCommand('notebook:run-all-cells');
  await startDebugger(tab);
  await waitUntilEqual(listVariables, ['names[]string']);

  await addBreakpoint(tab, 0);
  await tab.selectCell(1);
  await tab.getCodeEditor(1).click();
  await page.keyboard.press('Control+Enter');
  await waitUntilEqual(listFrames, ['greet', '<cell>']);
  await waitUntilEqual(listVariables, ['name"Ann"', 'count2']);

  await tab.executeCommand('debugger:next');
  const expectedLocals = ['name"Ann"', 'count2', 'greeting"hi hi "'];
  await waitUntilEqual(listVariables, expectedLocals);
  await waitUntilEqual(() => tab.getCell(0).locator('.jp-DebuggerEditor-highlight').textContent(), '\treturn greeting + name');
  if (process.env.LAB_SCREENSHOT) {
    await page.screenshot({ path: process.env.LAB_SCREENSHOT });
  }
  await waitUntilEqual(listExceptionFilters, EXCEPTION_FILTERS);

  await tab.reload();
  await tab.executeCommand('debugger:show-panel');
  await waitUntilEqual(listVariables, expectedLocals);
  await waitUntilEqual(listExceptionFilters, EXCEPTION_FILTERS);

  await tab.executeCommand('debugger:evaluate');
  const debugConsole = page.locator('.jp-CodeConsole');
  await tab.replaceText(debugConsole.locator('.jp-CodeConsole-promptCell .cm-content'), 'len(greeting) * 1000');
  await page.keyboard.press('Shift+Enter');
  await debugConsole.getByText('6000').waitFor();
  await waitUntilEqual(listVariables, expectedLocals);
  await tab.getCodeEditor(0).click();

  await tab.executeCommand('debugger:continue');
  await waitUntilEqual(listFrames, []);
  await tab.waitForIdle();

  // The goroutine of the last cell started before the debugger.
  await addBreakpoint(tab, 2);
  await page.getByText('Run its cell again').waitFor();
  await tab.close();
});
