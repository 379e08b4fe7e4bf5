"""One job in the worker."""

from llvm2amd.llvm import loader, middle_end


class Session:
    def __init__(self, job, context, locate, afterwards):
        self.job, self.context, self.afterwards = job, context, afterwards

    def run(self):
        job = self.job
        module = loader.load(job.sources[0], job.machine, job.controls.code_object_version, self.context)
        self.afterwards.enter_context(module)
        if job.opt_level:
            middle_end.optimize(module, job.machine, job.opt_level, self.afterwards)
        return str(module)
