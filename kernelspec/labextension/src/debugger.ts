import type { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { Notification } from '@jupyterlab/apputils';
import { IDebugger } from '@jupyterlab/debugger';
import { INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import { KernelMessage } from '@jupyterlab/services';

import { isTestcellKernel } from './client.js';

/** JupyterLab's debugger shows neither the protocol's `output` events, nor that a breakpoint is unverified. */
function watchNotebook(panel: NotebookPanel): void {
  panel.sessionContext.iopubMessage.connect((_, message) => {
    if (KernelMessage.isDebugEventMsg(message) && message.content.event === 'output') {
      const { category, output } = message.content.body as { category?: string; output: string };
      if (category === 'important') {
        Notification.warning(output, { autoClose: false });
      }
    }
  }, panel);
}

function hasTestcellSession({ session }: IDebugger): boolean {
  return isTestcellKernel(session?.connection?.kernel?.name ?? '');
}

/**
 * JupyterLab empties the Variables panel after an evaluation, and fills it only when the frame changes. The kernel
 * rolls an evaluation back, so the previous scopes are still valid.
 */
function keepScopesAfterEvaluation(service: IDebugger): void {
  const { callstack, variables } = service.model;
  let frameScopes: IDebugger.IScope[] = [];
  callstack.currentFrameChanged.connect(() => {
    frameScopes = [];
  });
  variables.changed.connect(() => {
    if (variables.scopes.length > 0) {
      frameScopes = variables.scopes;
    } else if (callstack.frame && frameScopes.length > 0 && hasTestcellSession(service)) {
      variables.scopes = frameScopes;
    }
  });
}

/**
 * A reloaded page resumes a session without the request `initialize`, whose reply has the exception filters.
 * Starting the session again does not change the kernel's state.
 */
function fetchFiltersAfterReload(service: IDebugger): void {
  service.model.breakpoints.restored.connect(() => {
    const { session } = service;
    if (session?.isStarted && session.exceptionBreakpointFilters?.length === 0 && hasTestcellSession(service)) {
      void session.start();
    }
  });
}

export const debuggerPlugin: JupyterFrontEndPlugin<void> = {
  id: 'gotestcell:debugger',
  description: 'Shows why a breakpoint cannot stop, and restores the state that the debugger of JupyterLab loses.',
  autoStart: true,
  requires: [INotebookTracker],
  optional: [IDebugger],
  activate: (_, notebooks: INotebookTracker, service: IDebugger | null) => {
    if (service) {
      keepScopesAfterEvaluation(service);
      fetchFiltersAfterReload(service);
    }
    notebooks.forEach(watchNotebook);
    notebooks.widgetAdded.connect((_, panel) => watchNotebook(panel));
  }
};
