"""Run the jobs given as JSON one after another, as background tasks, as the dialog does.

A script, so that a crash of QGIS fails one test and not the whole suite.
"""

import json
import sys

import bagsight
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsTask,
)
from qgis.PyQt.QtCore import QEventLoop


def run_in_background(name, parameters):
    algorithm = QgsApplication.processingRegistry().algorithmById(f"bagsight:{name}")
    context, feedback, loop = QgsProcessingContext(), QgsProcessingFeedback(), QEventLoop()
    task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
    task.executed.connect(lambda succeeded, _: loop.exit(0 if succeeded else 1))
    QgsApplication.taskManager().addTask(task)
    if loop.exec():
        sys.exit(feedback.textLog())


def call_in_background(code):
    """Run a user's script as a task of its own."""
    loop = QEventLoop()
    task = QgsTask.fromFunction("script", lambda task: exec(code, {"bagsight": bagsight}))
    task.taskCompleted.connect(lambda: loop.exit(0))
    task.taskTerminated.connect(lambda: loop.exit(1))
    QgsApplication.taskManager().addTask(task)
    if loop.exec():
        sys.exit(repr(task.exception))


if __name__ == "__main__":
    application = QgsApplication([], False)
    application.initQgis()
    plugin = bagsight.classFactory(None)
    plugin.initProcessing()
    # The crash that this guards against needs a second run on the same thread.
    QgsApplication.taskManager().threadPool().setMaxThreadCount(1)
    for job in json.loads(sys.argv[1]):
        if isinstance(job, str):
            call_in_background(job)
        else:
            run_in_background(*job)
    application.exitQgis()
